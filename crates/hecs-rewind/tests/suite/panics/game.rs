//! A small game that has its own code in every place where the library allows it.

use std::sync::LazyLock;

use hecs::{Entity, World};
use hecs_rewind::__private::{Digest, saved_as_itself};
use hecs_rewind::updates::{Item, Versions};
use hecs_rewind::{
    Archive, BoxError, Capacity, Capture, Context, Error, Frame, Node, Provider, Registry, Rewind,
    Rule, Scene, Timeless, Timeline,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::fuse::tick;

/// Everything about it is written by hand.
#[derive(Debug, Default)]
pub struct Note(pub u32);

impl Clone for Note {
    fn clone(&self) -> Self {
        tick("clone");
        Self(self.0)
    }
}

impl Drop for Note {
    fn drop(&mut self) {
        tick("drop");
    }
}

impl PartialEq for Note {
    fn eq(&self, other: &Self) -> bool {
        tick("eq");
        self.0 == other.0
    }
}

impl Serialize for Note {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        tick("serialize");
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Note {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        tick("deserialize");
        u32::deserialize(deserializer).map(Self)
    }
}

impl Rewind for Note {
    saved_as_itself!();

    fn same(&self, other: &Self) -> bool {
        tick("same");
        self.0 == other.0
    }

    fn heap_bytes(&self) -> usize {
        tick("heap_bytes");
        0
    }

    fn visit_entities(&self, _: &mut dyn FnMut(Entity)) {
        tick("visit");
    }

    fn map_entities(&mut self, _: &mut dyn FnMut(Entity) -> Entity) {
        tick("map");
    }

    fn digest(&self, out: &mut Digest) {
        tick("digest");
        self.0.digest(out);
    }
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
pub struct Link(pub Entity);

/// Large enough to be patched.
#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Map(Vec<u64>, Note);

/// Saved, and not rewound.
#[derive(Clone, Debug, Serialize, Deserialize, Rewind)]
struct Deaths(Note);

/// Converted for saves.
#[derive(Clone, Debug, Rewind)]
struct Asset(u32);

#[derive(Debug)]
struct Body(u32);

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct BodyState(u32);

impl Capture<Body> for BodyState {
    fn capture(body: &Body) -> Self {
        tick("capture");
        Self(body.0)
    }

    fn create(&self) -> Body {
        tick("create");
        Body(self.0)
    }
}

#[derive(Debug, Default)]
pub struct Quests(u32);

impl Provider for Quests {
    type Data = u32;

    fn save(&self) -> Result<u32, BoxError> {
        tick("provider");
        Ok(self.0)
    }

    fn check(&self, _: &u32) -> Result<(), BoxError> {
        tick("provider");
        Ok(())
    }

    fn load(&mut self, data: u32) {
        tick("provider");
        self.0 = data;
    }
}

/// Unregistered, and brought back by the prefab.
#[derive(Debug)]
struct Sprite;

/// Unregistered, and brought back by a hook.
#[derive(Debug)]
struct Sound;

/// Unregistered, and brought back by nothing.
pub struct Handle;

fn registry(is_updated: bool) -> Registry {
    let save_asset = |asset: &Asset, _: &Context<'_>| {
        tick("convert");
        Ok(asset.0)
    };
    let load_asset = |key: u32, _: &Context<'_>| {
        tick("convert");
        Ok(Asset(key))
    };
    let builder = Registry::builder()
        .component::<Note>("note")
        .component::<Link>("link")
        .component::<Map>("map")
        .component::<f32>("x")
        .component_with("deaths", Rule::<Deaths>::new().without_rewind())
        .component_with("asset", Rule::converted(save_asset, load_asset))
        .component_with("body", Rule::foreign::<BodyState>())
        .resource::<Note>("score")
        .provider::<Quests>("quests")
        .prefab("goblin", |size: &u32, _| {
            tick("prefab");
            Ok(Node::new("Goblin", (Body(*size), Sprite)))
        })
        .before_remove(|_, _, _| tick("before_remove"))
        .after_revive(|world, entity, _| {
            tick("after_revive");
            if world.satisfies::<&Body>(entity) {
                world.insert_one(entity, Sound).unwrap();
            }
        })
        .after_restore(|_, _| tick("after_restore"));
    let versions = Versions::<BodyState>::first().then(|old| {
        tick("migrate");
        old
    });
    if is_updated {
        builder.versions(Item::Component("body"), versions)
    } else {
        builder
    }
    .build()
    .unwrap()
}

pub static OLD_REGISTRY: LazyLock<Registry> = LazyLock::new(|| registry(false));
pub static REGISTRY: LazyLock<Registry> = LazyLock::new(|| registry(true));

/// What must be right after a seek or a load.
pub type State = Vec<String>;

pub struct Game {
    pub scene: Scene,
    pub timeline: Timeline,
    pub world: World,
    pub score: Note,
    pub quests: Quests,
}

/// Lends a game's resource and provider, and leaves its other fields free.
macro_rules! context {
    ($game:expr) => {
        &hecs_rewind::Context::new()
            .with_mut(&mut $game.score)
            .with_mut(&mut $game.quests)
    };
}
pub(super) use context;

impl Game {
    pub fn empty(registry: &Registry) -> Self {
        let (scene, timeline) = (
            Scene::new(registry),
            Timeline::new(registry, Capacity::frames(4)),
        );
        Self {
            scene,
            timeline,
            world: World::new(),
            score: Note(0),
            quests: Quests(0),
        }
    }

    pub fn new(registry: &Registry) -> Self {
        let mut game = Self::empty(registry);
        game.build_level();
        game
    }

    pub fn build_level(&mut self) {
        self.world.spawn((Timeless, Handle));
        build_hero(&self.scene, &mut self.world);
        self.scene
            .spawn(&mut self.world, None, "Map", (Map(vec![0; 256], Note(0)),))
            .unwrap();
        self.scene.mark_placed(&mut self.world, "Village");
    }

    /// Each step changes values and sets of components, and replaces objects under the same ids.
    pub fn play(&mut self, step: u32) {
        let world = &mut self.world;
        let hero = world
            .query_mut::<Entity>()
            .with::<&Deaths>()
            .into_iter()
            .next()
            .unwrap();
        let old: Vec<Entity> = world
            .query_mut::<Entity>()
            .with::<hecs::Or<&Body, &f32>>()
            .into_iter()
            .collect();
        old.into_iter()
            .for_each(|entity| world.despawn(entity).unwrap());
        let goblin = self.scene.instantiate(world, None, "goblin", step).unwrap();
        world.insert_one(goblin, Sound).unwrap();
        let coin = self
            .scene
            .spawn(world, None, "Coin", (step as f32, Note(step)))
            .unwrap();
        world.insert(hero, (Link(goblin), Asset(step))).unwrap();
        if world.remove_one::<Note>(hero).is_err() {
            world.insert_one(hero, Note(step)).unwrap();
        }
        if step == 3 {
            world.insert_one(coin, Link(hero)).unwrap();
        }
        for map in world.query_mut::<&mut Map>() {
            (map.0[step as usize], map.1.0) = (7, step / 2);
        }
        self.score.0 += step;
    }

    /// Changes what is saved and not rewound.
    pub fn die(&mut self) {
        self.world
            .query_mut::<&mut Deaths>()
            .into_iter()
            .for_each(|deaths| deaths.0.0 += 1);
        self.quests.0 += 1;
    }

    pub fn record(&mut self) -> Result<Frame, Error> {
        self.timeline.record_with(&mut self.world, context!(self))
    }

    pub fn seek(&mut self, frame: Frame) -> Result<hecs_rewind::Changes, Error> {
        self.timeline
            .seek_with(&mut self.world, frame, context!(self))
    }

    pub fn load(&mut self, bytes: &[u8]) {
        self.timeline
            .load_with(
                &mut self.world,
                &Archive::open(bytes).unwrap(),
                context!(self),
            )
            .unwrap();
    }

    pub fn state(&self) -> State {
        type Saved<'a> = (
            Option<&'a Note>,
            Option<&'a f32>,
            Option<&'a Deaths>,
            Option<&'a Asset>,
            Option<&'a Body>,
        );
        type Others<'a> = (Option<&'a Sprite>, Option<&'a Sound>);
        let path = |entity| {
            self.scene
                .path(&self.world, entity)
                .map(|path| path.to_string())
        };
        let mut query = self
            .world
            .query::<(Entity, Saved<'_>, Others<'_>, Option<&Link>, Option<&Map>)>();
        let objects = query
            .iter()
            .filter(|it| !self.world.satisfies::<&Timeless>(it.0));
        let objects = objects.map(|(entity, saved, others, link, map)| {
            let (link, map) = (
                link.map(|it| path(it.0)),
                map.map(|it| (&it.0[..12], &it.1)),
            );
            format!("{:?} {saved:?} {others:?} {link:?} {map:?}", path(entity))
        });
        let mut state: State = objects.collect();
        state.sort();
        state.push(format!("{:?} {:?}", self.score, self.quests));
        state
    }

    pub fn handles(&self) -> Vec<Entity> {
        let mut handles: Vec<Entity> = self
            .world
            .query::<Entity>()
            .without::<&Timeless>()
            .iter()
            .collect();
        handles.sort();
        handles
    }

    /// hecs goes wrong, in a release build silently, unless each id is live or free and each entity is where it says.
    pub fn assert_sound_world(&self) {
        let live: Vec<Entity> = self.world.query::<Entity>().iter().collect();
        let mut ids: Vec<u32> = live
            .iter()
            .copied()
            .chain(self.world.freelist())
            .map(Entity::id)
            .collect();
        ids.sort();
        assert!(ids.iter().copied().eq(0..ids.len() as u32), "{ids:?}");
        assert!(live.iter().all(|&entity| {
            self.world
                .entity(entity)
                .unwrap()
                .query::<Entity>()
                .get()
                .unwrap()
                == entity
        }));
    }
}

pub fn build_hero(scene: &Scene, world: &mut World) -> Entity {
    scene
        .spawn(world, None, "Hero", (Deaths(Note(0)), Handle))
        .unwrap()
}
