//! The chamber and all that is in it.

use std::collections::HashMap;

use hecs::Entity;
use macroquad::prelude::{
    Rect, Vec2, draw_line, draw_poly, draw_poly_lines, draw_rectangle_lines, get_time, vec2,
};
use rewind_demo::{Door, Game, Look, Position};

use super::motes::Motes;
use super::palette::{self, DEATH, DIM, FLOOR, GOLD, GRID, INK, LIFE, NIGHT, TIME, TIMELESS, WALL};
use super::text::{CENTRE, Text, style};
use super::{MARGIN, WIDTH, figures, fill, grown};
use crate::window::Play;
use crate::window::clock::Time;
use crate::window::play::SPELL_STEPS;

const PLACE: Rect = Rect::new(MARGIN, 112.0, WIDTH - 2.0 * MARGIN, 500.0);

/// How many frames a ghost trail reaches each way, and how many lie between its ghosts.
const TRAIL: u64 = 48;
const GHOST_EVERY: u64 = 8;
const MOST_TRAILS: usize = 40;

/// Turns metres into places on the canvas.
struct Floor {
    rect: Rect,
    metre: f32,
}

impl Floor {
    fn new(game: &Game) -> Self {
        let size = Vec2::from(game.level.size().to_array());
        let metre = (PLACE.size() / (size + 1.4)).min_element().min(60.0);
        let corner = PLACE.center() - size * metre / 2.0;
        Self {
            rect: Rect::new(corner.x, corner.y, size.x * metre, size.y * metre),
            metre,
        }
    }

    fn at(&self, metres: glam::Vec2) -> Vec2 {
        self.rect.point() + Vec2::from(metres.to_array()) * self.metre
    }

    fn walls(&self) -> Rect {
        grown(self.rect, 0.7 * self.metre)
    }
}

pub fn draw(play: &Play, motes: &mut Motes, text: &mut Text) {
    let (game, floor) = (&play.journey.game, &Floor::new(&play.journey.game));
    draw_floor(floor);
    motes.draw(game, floor.rect);
    draw_doors(play, floor, text);
    if play.clock.time != Time::Running {
        draw_trails(game, floor);
    }
    draw_ghosts(play, floor);
    draw_objects(play, floor, text);
    draw_spell(play, floor);
    if let Time::Winding(speed) = play.clock.time {
        draw_winding(floor, speed as f32);
    }
    if play.respawned.1 > 0 {
        draw_respawned(play, floor, text);
    }
}

fn draw_floor(floor: &Floor) {
    let (rect, walls) = (floor.rect, floor.walls());
    fill(walls, FLOOR);
    let steps = |length: f32| {
        (0..=(length / floor.metre / 2.0 + 0.01) as u32).map(|it| it as f32 * 2.0 * floor.metre)
    };
    steps(rect.w)
        .for_each(|x| draw_line(rect.x + x, walls.y, rect.x + x, walls.bottom(), 1.0, GRID));
    steps(rect.h)
        .for_each(|y| draw_line(walls.x, rect.y + y, walls.right(), rect.y + y, 1.0, GRID));
    draw_rectangle_lines(walls.x, walls.y, walls.w, walls.h, 8.0, WALL);
}

fn draw_doors(play: &Play, floor: &Floor, text: &mut Text) {
    for (door, at, name) in play.journey.doors() {
        let (at, is_open) = (
            floor.at(at),
            door == Door::Entrance || play.journey.game.is_exit_open(),
        );
        let colour = if is_open { INK } else { TIMELESS };
        let frame = Rect::new(
            at.x - 0.5 * floor.metre,
            at.y - 0.9 * floor.metre,
            floor.metre,
            1.8 * floor.metre,
        );
        fill(frame, colour.with_alpha(0.15));
        draw_rectangle_lines(frame.x, frame.y, frame.w, frame.h, 4.0, colour);
        for bar in (1..4).filter(|_| !is_open) {
            fill(
                Rect::new(
                    frame.x + frame.w * bar as f32 / 4.0 - 1.0,
                    frame.y,
                    2.0,
                    frame.h,
                ),
                colour,
            );
        }
        let align = if at.x > floor.rect.center().x {
            1.0
        } else {
            0.0
        };
        let label = if is_open {
            format!("To the {name}")
        } else {
            "Barred".to_owned()
        };
        text.draw(
            &label,
            vec2(frame.x + frame.w * align, frame.y - 20.0),
            style(13.0, DIM, align),
        );
    }
}

/// Where things were before this frame and, after a rewind, where they went from here.
fn draw_trails(game: &Game, floor: &Floor) {
    let Some((now, kept)) = game.timeline.current().zip(game.timeline.kept()) else {
        return;
    };
    let first = game
        .timeline
        .frame(now.number().saturating_sub(TRAIL))
        .unwrap_or(*kept.start());
    let last = game
        .timeline
        .frame(now.number() + TRAIL)
        .unwrap_or(*kept.end());
    let mut objects = game.world.query::<(Entity, &Look)>();
    let movers = objects
        .iter()
        .filter(|(_, look)| matches!(look, Look::Hero(_) | Look::Enemy(_) | Look::Arrow));
    for (entity, look) in movers.take(MOST_TRAILS) {
        let trail = game
            .timeline
            .trail::<Position>(entity, first..=last)
            .unwrap_or_default();
        for (frame, at) in trail
            .iter()
            .filter(|(frame, _)| frame.number() % GHOST_EVERY == 0)
        {
            let (at, radius) = (floor.at(at.0), palette::radius(*look) * floor.metre);
            let strength = 1.0 - frame.number().abs_diff(now.number()) as f32 / TRAIL as f32;
            if *frame > now {
                draw_poly_lines(
                    at.x,
                    at.y,
                    24,
                    radius - 1.5,
                    0.0,
                    1.5,
                    TIME.with_alpha(0.8 * strength),
                );
            } else {
                draw_poly(
                    at.x,
                    at.y,
                    24,
                    0.8 * radius,
                    0.0,
                    palette::of(*look).with_alpha(0.2 * strength),
                );
            }
        }
    }
}

/// The future that was abandoned plays on beside this one.
fn draw_ghosts(play: &Play, floor: &Floor) {
    for (look, at) in play
        .journey
        .game
        .timeline
        .current()
        .into_iter()
        .flat_map(|now| play.ghosts.at(now))
    {
        let (at, radius) = (floor.at(at), palette::radius(look) * floor.metre);
        let corners = if matches!(look, Look::Hero(_)) { 24 } else { 4 };
        draw_poly(at.x, at.y, corners, radius, 0.0, TIME.with_alpha(0.25));
        draw_poly_lines(at.x, at.y, corners, radius, 0.0, 2.0, TIME.with_alpha(0.8));
    }
}

fn draw_spell(play: &Play, floor: &Floor) {
    let ([from, to], strength) = (
        play.spell.0.map(|it| floor.at(it)),
        play.spell.1 as f32 / SPELL_STEPS as f32,
    );
    if strength > 0.0 && play.clock.time == Time::Running {
        draw_line(
            from.x,
            from.y,
            to.x,
            to.y,
            4.0,
            TIMELESS.with_alpha(strength),
        );
        draw_poly_lines(
            to.x,
            to.y,
            32,
            (0.7 + strength) * floor.metre,
            0.0,
            3.0,
            TIMELESS.with_alpha(strength),
        );
    }
}

fn draw_objects(play: &Play, floor: &Floor, text: &mut Text) {
    let game = &play.journey.game;
    // In slow motion the world is at a whole frame, and what is drawn lies between that and the next.
    let blended = play
        .clock
        .playback
        .interpolate(&game.timeline, |from: &Position, to, t| {
            from.0.lerp(to.0, t)
        });
    let blended: HashMap<Entity, glam::Vec2> = blended.into_iter().flatten().collect();
    let mut objects: Vec<_> = game
        .world
        .query::<(Entity, &Look, &Position)>()
        .iter()
        .map(|it| (*it.1, it.0, it.2.0))
        .collect();
    objects.sort_by_key(|object| object.0);
    let leader = play.leader().map(|(entity, _)| entity);
    for (look, entity, at) in objects {
        let at = floor.at(blended.get(&entity).copied().unwrap_or(at));
        figures::draw(game, entity, look, at, floor.metre);
        let radius = palette::radius(look) * floor.metre;
        if leader == Some(entity) {
            draw_poly(at.x, at.y, 24, 0.4 * radius, 0.0, INK);
        }
        if matches!(look, Look::Hero(_) | Look::Enemy(_)) {
            let colour = if matches!(look, Look::Hero(_)) {
                LIFE
            } else {
                DIM
            };
            let name = super::text::Style {
                width: 200.0,
                ..style(12.0, colour, CENTRE)
            };
            text.draw(&game.name(entity), at + vec2(0.0, radius + 2.0), name);
        }
    }
    if let Some((_, at)) = game.fallen() {
        let (at, arm) = (floor.at(at), 0.4 * floor.metre);
        [arm, -arm]
            .into_iter()
            .for_each(|rise| draw_line(at.x - arm, at.y - rise, at.x + arm, at.y + rise, 5.0, INK));
        draw_poly_lines(at.x, at.y, 40, 3.0 * arm, 0.0, 2.0, DEATH);
    }
}

/// A wash of colour, and lines that roll as those of a tape do.
fn draw_winding(floor: &Floor, speed: f32) {
    let walls = floor.walls();
    fill(walls, TIME.with_alpha(0.07 + 0.015 * speed.abs()));
    for line in 0..7 {
        let along = (get_time() as f32 * 0.35 * speed.signum() + line as f32 / 7.0).rem_euclid(1.0);
        fill(
            Rect::new(
                walls.x,
                walls.y + along * (walls.h - 6.0),
                walls.w,
                2.0 + (line % 3 * 2) as f32,
            ),
            TIME.with_alpha(0.12),
        );
    }
    draw_rectangle_lines(walls.x, walls.y, walls.w, walls.h, 8.0, TIME);
}

fn draw_respawned(play: &Play, floor: &Floor, text: &mut Text) {
    let Game { world, scene, .. } = &play.journey.game;
    let placed = play
        .respawned
        .0
        .iter()
        .filter(|path| path.name().is_some())
        .filter_map(|path| {
            Some((
                path,
                floor.at(world.get::<&Position>(scene.find(world, path)?).ok()?.0),
            ))
        });
    let (placed, radius): (Vec<_>, _) = (placed.take(MOST_TRAILS).collect(), 0.65 * floor.metre);
    let mut taken: Vec<Rect> = placed
        .iter()
        .map(|(_, at)| grown(Rect::new(at.x, at.y, 0.0, 0.0), radius))
        .collect();
    let style = style(13.0, GOLD, CENTRE);
    for (path, at) in &placed {
        let label = text.measure(&path.to_string(), *at, style);
        let x = label.x.min(WIDTH - MARGIN - label.w).max(MARGIN);
        // The nearest free place above or below.
        let places = (0..60).flat_map(|step| {
            [-1.0, 1.0].map(|side| at.y - label.h / 2.0 + side * 6.0 * step as f32)
        });
        let mut places = places
            .map(|y| Rect { x, y, ..label })
            .filter(|it| PLACE.contains(vec2(PLACE.x, it.center().y)));
        let place = places
            .find(|place| {
                !taken
                    .iter()
                    .any(|other| other.overlaps(&grown(*place, 3.0)))
            })
            .unwrap_or(label);
        let start = at.y + radius * (place.y - at.y).signum();
        draw_poly_lines(at.x, at.y, 32, radius, 0.0, 2.0, GOLD);
        draw_line(at.x, start, at.x, place.center().y, 1.0, GOLD);
        taken.push(place);
    }
    for ((path, _), place) in placed.iter().zip(&taken[placed.len()..]) {
        fill(grown(*place, 1.0), NIGHT);
        text.draw(&path.to_string(), vec2(place.center().x, place.y), style);
    }
}
