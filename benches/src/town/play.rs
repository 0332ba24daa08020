//! What happens in one frame of Town.

use hecs::{Component, Entity, EntityBuilder, Or, QueryOneError, World};
use hecs_rewind::hints::Tracked;

use super::Town;
use super::components::*;
use super::populate::{heading, item, opinion, waypoint};

const STEP: f32 = 1.0 / 60.0;

fn advance(transform: &mut Transform, velocity: &Velocity) {
    transform.position.x += velocity.linear.x * STEP;
    transform.position.y += velocity.linear.y * STEP;
}

/// A list or map, which is `Tracked` in one style.
type Collection<'a, T> = Or<&'a mut T, &'a mut Tracked<T>>;

fn open<T>(collection: Collection<'_, T>) -> &mut T {
    match collection {
        Or::Left(plain) | Or::Both(plain, _) => plain,
        Or::Right(tracked) => tracked,
    }
}

fn collection_of<T: Component>(
    world: &mut World,
    character: Entity,
) -> Result<&mut T, QueryOneError> {
    world
        .query_one_mut::<Collection<'_, T>>(character)
        .map(open)
}

impl Town {
    pub(super) fn play(&mut self) {
        self.move_characters();
        self.move_bullets();
        for at in 0..self.characters.len() {
            if self.random.u32(..40) == 0 {
                self.act(self.characters[at]);
            }
        }
        for map in self
            .world
            .query_mut::<Collection<'_, Map>>()
            .into_iter()
            .map(open)
        {
            let at = self.random.usize(..map.cells.len());
            map.cells[at].is_seen ^= true;
        }
    }

    fn move_characters(&mut self) {
        let characters = self
            .world
            .query_mut::<(&mut Transform, &Velocity, &mut Animation, &Mind)>();
        for (transform, velocity, animation, mind) in characters {
            animation.timer = (animation.timer + STEP) % animation.length;
            if *mind != Mind::Idle {
                advance(transform, velocity);
            }
        }
    }

    fn move_bullets(&mut self) {
        let mut spent = Vec::new();
        let bullets = self
            .world
            .query_mut::<(Entity, &mut Transform, &Velocity, &mut Lifetime)>();
        for (bullet, transform, velocity, lifetime) in bullets {
            advance(transform, velocity);
            lifetime.frames_left -= 1;
            spent.extend((lifetime.frames_left == 0).then_some(bullet));
        }
        for bullet in spent {
            self.world.despawn(bullet).expect("it was just seen");
        }
    }

    /// Does one thing. A character that lacks what the choice needs chooses again.
    fn act(&mut self, character: Entity) {
        loop {
            let (world, random) = (&mut self.world, &mut self.random);
            let has_acted = match random.u32(..7) {
                0 => return self.change_mind(character),
                1 => return self.change_marker(character),
                2 => return self.fire(character),
                3 => collection_of::<Bag>(world, character)
                    .map(|bag| bag.items[random.usize(..12)] = item(random)),
                4 => collection_of::<Route>(world, character).map(|route| {
                    route.waypoints.pop_front();
                    route.waypoints.push_back(waypoint(random));
                }),
                5 => collection_of::<Memory>(world, character)
                    .map(|memory| _ = memory.opinions.insert(random.u32(..24), opinion(random))),
                _ => world
                    .query_one_mut::<&mut Health>(character)
                    .map(|health| health.current = random.u32(1..=health.most)),
            };
            if has_acted.is_ok() {
                return;
            }
        }
    }

    fn change_mind(&mut self, character: Entity) {
        let random = &mut self.random;
        let other = self.characters[random.usize(..self.characters.len())];
        let (mind, velocity, animation) = self
            .world
            .query_one_mut::<(&mut Mind, &mut Velocity, &mut Animation)>(character)
            .expect("every character has these");
        let speed;
        (*mind, animation.clip, speed) = match random.u32(..4) {
            0 => (Mind::Idle, Clip::Stand, 0.0),
            1 => (
                Mind::Wander {
                    patience: random.u16(..600),
                },
                Clip::Walk,
                3.0,
            ),
            2 => (Mind::Chase(other), Clip::Run, 6.0),
            _ => (
                Mind::Flee {
                    from: other,
                    fear: random.f32(),
                },
                Clip::Run,
                6.0,
            ),
        };
        velocity.linear = heading(random, speed);
    }

    /// A character that has a marker loses it, and any other gains one.
    fn change_marker(&mut self, character: Entity) {
        let has_lost_one = self.lose::<Burning>(character)
            || self.lose::<Poisoned>(character)
            || self.lose::<Stunned>(character)
            || self.lose::<Alert>(character);
        if has_lost_one {
            return;
        }
        let gained = match self.random.u32(..4) {
            0 => self.world.insert_one(character, Burning),
            1 => self.world.insert_one(character, Poisoned),
            2 => self.world.insert_one(character, Stunned),
            _ => self.world.insert_one(character, Alert),
        };
        gained.expect("characters live for good");
    }

    fn lose<Marker: Component>(&mut self, character: Entity) -> bool {
        self.world.remove_one::<Marker>(character).is_ok()
    }

    fn fire(&mut self, character: Entity) {
        let muzzle = self.world.query_one_mut::<&Transform>(character).cloned();
        let mut bullet = EntityBuilder::new();
        bullet.add_bundle((
            muzzle.expect("everything has a transform"),
            Velocity {
                linear: heading(&mut self.random, 40.0),
                is_grounded: false,
            },
            Owner(Some(character)),
            Lifetime {
                frames_left: self.random.u32(20..=90),
                pierces: self.random.bool(),
            },
        ));
        self.spawn(&mut bullet);
    }
}
