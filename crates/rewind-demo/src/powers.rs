//! Time as a mechanic: a ghost of the future that was abandoned, and a spell that sends one enemy back.

use glam::Vec2;
use hecs::Entity;
use hecs_rewind::{Error, Frame};

use crate::{Enemy, Game, Look, Position};

/// What the heroes and enemies did in the future that the player last left.
#[derive(Default)]
pub struct Ghosts {
    /// The first frame of that future.
    branch: Option<Frame>,
    trails: Vec<(Look, Vec<(Frame, Position)>)>,
}

impl Ghosts {
    const MOST: usize = 40;

    /// Reads the trails again if another future has been abandoned. Call it once a frame.
    pub fn update(&mut self, game: &Game) {
        let branch = game.timeline.branches().first().copied();
        if branch.map(|it| it.first) == self.branch {
            return;
        }
        let mut objects = game.world.query::<(Entity, &Look)>();
        let fighters = objects
            .iter()
            .filter(|(_, look)| matches!(look, Look::Hero(_) | Look::Enemy(_)));
        let trails = fighters.take(Self::MOST).filter_map(|(entity, look)| {
            let branch = branch?;
            Some((
                *look,
                game.timeline
                    .trail(entity, branch.first..=branch.last)
                    .ok()?,
            ))
        });
        (self.branch, self.trails) = (branch.map(|it| it.first), trails.collect());
    }

    /// Where each was at the time of this frame.
    pub fn at(&self, now: Frame) -> impl Iterator<Item = (Look, Vec2)> {
        self.trails.iter().filter_map(move |(look, trail)| {
            let at = trail
                .binary_search_by_key(&now.number(), |(frame, _)| frame.number())
                .ok()?;
            Some((*look, trail[at].1.0))
        })
    }
}

impl Game {
    /// How many frames the spell reaches back.
    pub const SPELL_FRAMES: u64 = 120;

    /// Sends the enemy that is nearest to a hero back in time, wounds and all. Returns where it was, and where it is now.
    ///
    /// # Errors
    /// Only if a registered resource is not lent.
    pub fn send_back(&mut self, hero: Entity) -> Result<Option<[Vec2; 2]>, Error> {
        let place = |game: &Self, entity| Some(game.world.get::<&Position>(entity).ok()?.0);
        let (Some(caster), Some(now), Some(kept)) = (
            place(self, hero),
            self.timeline.current(),
            self.timeline.kept(),
        ) else {
            return Ok(None);
        };
        let enemies = self
            .world
            .query_mut::<(Entity, &Position)>()
            .with::<&Enemy>()
            .into_iter()
            .map(|(enemy, at)| (enemy, at.0));
        let Some((enemy, from)) =
            enemies.min_by(|a, b| a.1.distance(caster).total_cmp(&b.1.distance(caster)))
        else {
            return Ok(None);
        };
        let then = self
            .timeline
            .frame(now.number().saturating_sub(Self::SPELL_FRAMES))
            .unwrap_or(*kept.start());
        self.with_timeline(|timeline, world, context| {
            timeline.recall_with(world, &[enemy], then, context)
        })?;
        Ok(place(self, enemy).map(|to| [from, to]))
    }
}
