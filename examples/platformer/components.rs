//! The game's types. Adopting the library took `Rewind` in each derive, and the two attributes that name `Saved…`.

use std::collections::HashMap;
use std::sync::Arc;

use glam::Vec2;
use hecs_rewind::Rewind;
use hecs_rewind::assets::{SavedAsKey, SavedOnce};
use serde::{Deserialize, Serialize};

use crate::engine::{Rect, Texture};

#[derive(Clone, Serialize, Deserialize, Rewind)]
pub struct Body {
    pub at: Vec2,
    pub speed: Vec2,
    #[serde(with = "RectDef")]
    pub reach: Rect,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Rect")]
struct RectDef {
    x: f32,
    y: f32,
    w: f32,
    h: f32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, Rewind)]
pub enum Kind {
    Hero,
    Coin,
    Slime,
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
pub struct Score(pub u32);

/// How far a sprite bobs in each frame. All sprites share a few of these.
#[derive(Clone, Serialize, Deserialize, Rewind)]
pub struct Clip {
    pub offsets: Vec<Vec2>,
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
pub struct Animation {
    #[serde(with = "SavedAsKey::<Texture>")]
    pub sheet: Texture,
    #[serde(with = "SavedOnce")]
    pub clip: Arc<Clip>,
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
pub struct Sprite {
    pub animations: HashMap<String, Animation>,
    pub playing: String,
    pub frame: usize,
}
