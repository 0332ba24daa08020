//! Stands in for an engine. Its types know nothing of serde or of this library, and the game cannot change that.

use glam::Vec2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Texture(usize);

/// The textures, in the order that they happened to be loaded.
pub struct Textures(Vec<(&'static str, char)>);

impl Textures {
    pub fn load(files: &[(&'static str, char)]) -> Self {
        Self(files.to_vec())
    }

    pub fn find(&self, file: &str) -> Option<Texture> {
        self.0
            .iter()
            .position(|(known, _)| *known == file)
            .map(Texture)
    }

    pub fn file(&self, texture: Texture) -> Option<&'static str> {
        Some(self.0.get(texture.0)?.0)
    }

    pub fn picture(&self, texture: Texture) -> char {
        self.0[texture.0].1
    }
}

/// It owns the sound device, and so cannot even be cloned.
#[derive(Default)]
pub struct AudioStore {
    pub played: Vec<&'static str>,
}

#[derive(Clone, Copy)]
pub struct Rect {
    pub x: f32,
    pub y: f32,
    pub w: f32,
    pub h: f32,
}

impl Rect {
    /// Whether it holds `point`, when it is carried by something that stands `at` a place.
    pub fn covers(&self, at: Vec2, point: Vec2) -> bool {
        let offset = point - at;
        (self.x..self.x + self.w).contains(&offset.x)
            && (self.y..self.y + self.h).contains(&offset.y)
    }
}
