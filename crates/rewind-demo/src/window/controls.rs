//! Keys and mouse, gathered between the steps of the simulation.

use std::collections::HashSet;

use macroquad::prelude::{
    KeyCode, MouseButton, get_keys_down, get_keys_pressed, is_mouse_button_down,
    is_mouse_button_pressed,
};
use rewind_demo::Input;

use super::view;

#[derive(Default)]
pub struct Controls {
    down: HashSet<KeyCode>,
    /// Since the last step, so that no press is lost or seen twice however frames and steps interleave.
    pressed: HashSet<KeyCode>,
    /// Where along the timeline bar it is held, from 0 to 1.
    pub drag: Option<f32>,
}

impl Controls {
    pub fn read(&mut self) {
        self.down = get_keys_down();
        self.pressed.extend(get_keys_pressed());
        let is_grabbed = is_mouse_button_pressed(MouseButton::Left) && view::is_mouse_on_bar();
        let is_held = is_grabbed || self.drag.is_some() && is_mouse_button_down(MouseButton::Left);
        self.drag = is_held.then(view::mouse_along_bar);
    }

    pub fn end_step(&mut self) {
        self.pressed.clear();
    }

    pub fn is_idle(&self) -> bool {
        self.pressed.is_empty() && self.drag.is_none()
    }

    pub fn pressed(&self, key: KeyCode) -> bool {
        self.pressed.contains(&key)
    }

    fn held(&self, keys: &[KeyCode]) -> bool {
        keys.iter()
            .any(|key| self.down.contains(key) || self.pressed(*key))
    }

    fn axis(&self, less: &[KeyCode], more: &[KeyCode]) -> i8 {
        i8::from(self.held(more)) - i8::from(self.held(less))
    }

    pub fn input(&self) -> Input {
        use KeyCode::*;
        Input {
            walk: [
                self.axis(&[A, Left], &[D, Right]),
                self.axis(&[W, Up], &[S, Down]),
            ],
            shoot: self.held(&[Space]),
        }
    }

    /// -1 to rewind, 1 to go forward again, or 0.
    pub fn through_time(&self) -> i8 {
        self.axis(&[KeyCode::R], &[KeyCode::F])
    }

    pub fn is_slow(&self) -> bool {
        self.held(&[KeyCode::LeftShift, KeyCode::RightShift])
    }
}
