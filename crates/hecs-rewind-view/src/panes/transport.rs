//! The timeline, and the buttons and keys that move along it.

use egui::{Key, Rangef, Rect, Sense, Stroke, Ui, vec2};

use super::colour_of;
use crate::cursor::{Cursor, Motion};
use crate::jobs::index::{Index, Marker, MarkerKind};
use crate::text;

/// How fast play is at a speed of 1.
const FRAMES_PER_SECOND: f32 = 60.0;
const SPEEDS: [f32; 5] = [0.1, 0.25, 1.0, 4.0, 16.0];

/// The bar at the top of the panel.
pub struct Transport {
    /// The one of `SPEEDS` that the user has chosen.
    speed: f32,
    /// The part of a frame that has been played since the last whole one.
    partial_frame: f32,
}

impl Default for Transport {
    fn default() -> Self {
        Self {
            speed: 1.0,
            partial_frame: 0.0,
        }
    }
}

impl Transport {
    pub fn show(&mut self, ui: &mut Ui, index: &Index, cursor: &mut Cursor) {
        ui.add_space(4.0);
        ui.horizontal_wrapped(|ui| {
            self.show_buttons(ui, index, cursor);
            // This also brings the position back within the file, which the buttons do not.
            self.advance(ui, index, cursor);
            let position = format!(
                "at {} of {}, frame {}",
                cursor.at,
                index.last(),
                index.moments[cursor.at].number
            );
            ui.add(egui::Label::new(egui::RichText::new(position).strong()).extend());
            if index.unread_bytes > 0 {
                ui.colored_label(
                    ui.visuals().warn_fg_color,
                    format!(
                        "The last {} bytes are unfinished or damaged.",
                        index.unread_bytes
                    ),
                );
            }
        });
        show_strip(ui, index, cursor);
        ui.add_space(4.0);
    }

    fn show_buttons(&mut self, ui: &mut Ui, index: &Index, cursor: &mut Cursor) {
        let has_keys = has_keys(ui);
        let pressed = |ui: &mut Ui, label: &str, key: Key| {
            ui.button(label).on_hover_text(key.name()).clicked()
                || has_keys && ui.input(|it| it.key_pressed(key))
        };
        if pressed(ui, "Start", Key::Home) {
            cursor.go_to(0);
        }
        if pressed(ui, "Back", Key::ArrowLeft) {
            cursor.go_to(cursor.at.saturating_sub(1));
        }
        let is_playing = cursor.motion == Motion::Playing;
        if pressed(ui, if is_playing { "Pause" } else { "Play" }, Key::Space) {
            cursor.motion = if is_playing {
                Motion::Paused
            } else {
                Motion::Playing
            };
            // Playing from the end starts over.
            if !is_playing && cursor.at == index.last() {
                cursor.at = 0;
            }
        }
        if pressed(ui, "Step", Key::ArrowRight) {
            cursor.go_to(cursor.at + 1);
        }
        if pressed(ui, "End", Key::End) {
            cursor.motion = Motion::Following;
        }
        egui::ComboBox::from_label("speed")
            .width(50.0)
            .selected_text(format!("{}×", self.speed))
            .show_ui(ui, |ui| {
                for speed in SPEEDS {
                    ui.selectable_value(&mut self.speed, speed, format!("{speed}×"));
                }
            });
        let mut at = cursor.at;
        if ui
            .add(egui::DragValue::new(&mut at).prefix("position "))
            .changed()
        {
            cursor.go_to(at);
        }
    }

    /// Moves the cursor as its motion says, and keeps it within the file.
    fn advance(&mut self, ui: &Ui, index: &Index, cursor: &mut Cursor) {
        if cursor.motion == Motion::Playing {
            // The time is capped, so that a stall of the interface does not skip far ahead.
            self.partial_frame +=
                ui.input(|it| it.stable_dt).min(0.25) * FRAMES_PER_SECOND * self.speed;
            cursor.at += self.partial_frame as usize;
            self.partial_frame = self.partial_frame.fract();
            if cursor.at >= index.last() {
                cursor.motion = Motion::Following;
            }
            ui.ctx().request_repaint();
        }
        cursor.at = if cursor.motion == Motion::Following {
            index.last()
        } else {
            cursor.at.min(index.last())
        };
    }
}

/// Whether key presses are meant for the panel. In a game, they are the game's unless the pointer is on the panel's layer and
/// within its width.
fn has_keys(ui: &Ui) -> bool {
    if ui.ctx().egui_wants_keyboard_input() {
        return false;
    }
    let Some(pointer) = ui.input(|input| input.pointer.hover_pos()) else {
        return false;
    };
    let is_uncovered = ui
        .ctx()
        .layer_id_at(pointer)
        .is_none_or(|layer| layer == ui.layer_id());
    is_uncovered && ui.max_rect().x_range().contains(pointer.x)
}

/// Where the timeline lies on the screen. It converts between positions in the file and x coordinates.
struct Strip {
    rect: Rect,
    /// The position of the last frame.
    last: usize,
}

impl Strip {
    /// The number of steps across the strip. It is at least 1, since it is divided by.
    fn steps(&self) -> f32 {
        self.last.max(1) as f32
    }

    fn x_of(&self, at: usize) -> f32 {
        self.rect.left() + self.rect.width() * at as f32 / self.steps()
    }

    fn position_of(&self, x: f32) -> usize {
        let share = (x - self.rect.left()) / self.rect.width();
        // Left of the strip the number is negative, and the cast makes it 0.
        ((share * self.steps()).round() as usize).min(self.last)
    }

    fn paint_markers(&self, ui: &Ui, markers: &[Marker]) {
        // However many markers there are, each point of width gets one line.
        for neighbours in markers.chunk_by(|a, b| self.x_of(a.at) as i32 == self.x_of(b.at) as i32)
        {
            let kind = neighbours
                .iter()
                .map(|marker| marker.kind)
                .max()
                .unwrap_or(MarkerKind::Event);
            let top = if kind == MarkerKind::Event {
                self.rect.center().y + 4.0
            } else {
                self.rect.top() + 5.0
            };
            ui.painter().vline(
                self.x_of(neighbours[0].at),
                Rangef::new(top, self.rect.bottom() - 3.0),
                Stroke::new(1.5, colour_of(ui, kind)),
            );
        }
    }

    /// Shows the position at `x`, and the first few markers near it.
    fn show_tooltip(&self, ui: &mut Ui, markers: &[Marker], x: f32) {
        ui.label(format!("at {}", self.position_of(x)));
        let near = self.position_of(x - 3.0)..=self.position_of(x + 3.0);
        for marker in markers
            .iter()
            .filter(|marker| near.contains(&marker.at))
            .take(8)
        {
            ui.colored_label(
                colour_of(ui, marker.kind),
                format!("{}: {}", marker.at, text::name(&marker.text)),
            );
        }
    }
}

/// Draws the timeline, with its markers and the cursor. A click or a drag goes to that frame.
fn show_strip(ui: &mut Ui, index: &Index, cursor: &mut Cursor) {
    let (background, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), 28.0), Sense::click_and_drag());
    response.widget_info(|| egui::WidgetInfo::slider(true, cursor.at as f64, "Timeline"));
    let strip = Strip {
        rect: background.shrink2(vec2(4.0, 0.0)),
        last: index.last(),
    };
    if let Some(pointer) = response.interact_pointer_pos() {
        cursor.go_to(strip.position_of(pointer.x));
        // The label above has been drawn with the old position.
        ui.ctx().request_repaint();
    }

    ui.painter()
        .rect_filled(background, 3.0, ui.visuals().extreme_bg_color);
    strip.paint_markers(ui, &index.markers);
    ui.painter().vline(
        strip.x_of(cursor.at),
        strip.rect.y_range(),
        Stroke::new(3.0, ui.visuals().strong_text_color()),
    );

    if let Some(pointer) = response.hover_pos() {
        response.on_hover_ui_at_pointer(|ui| strip.show_tooltip(ui, &index.markers, pointer.x));
    }
}
