//! The timeline, and the buttons and keys that move along it.

use egui::{Key, Rangef, Sense, Stroke, Ui, vec2};

use super::colour_of;
use crate::cursor::{Cursor, Motion};
use crate::jobs::index::{Index, Kind};
use crate::text;

const FRAMES_PER_SECOND: f32 = 60.0;
const SPEEDS: [f32; 5] = [0.1, 0.25, 1.0, 4.0, 16.0];

pub struct Transport {
    speed: f32,
    /// The part of a frame that has been played since the last whole one.
    owed: f32,
}

impl Default for Transport {
    fn default() -> Self {
        Self {
            speed: 1.0,
            owed: 0.0,
        }
    }
}

impl Transport {
    pub fn show(&mut self, ui: &mut Ui, index: &Index, cursor: &mut Cursor) {
        ui.add_space(4.0);
        ui.horizontal_wrapped(|ui| {
            self.show_buttons(ui, index, cursor);
            self.move_on(ui, index, cursor);
            let place = format!(
                "at {} of {}, frame {}",
                cursor.at,
                index.last(),
                index.moments[cursor.at].number
            );
            ui.add(egui::Label::new(egui::RichText::new(place).strong()).extend());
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
        // In a game, the keys are the game's unless the pointer is on its interface.
        let has_keys = !ui.ctx().egui_wants_keyboard_input()
            && ui.input(|it| it.pointer.hover_pos()).is_some_and(|at| {
                ui.ctx()
                    .layer_id_at(at)
                    .is_none_or(|it| it == ui.layer_id())
                    && ui.max_rect().x_range().contains(at.x)
            });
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
                SPEEDS.into_iter().for_each(|speed| {
                    _ = ui.selectable_value(&mut self.speed, speed, format!("{speed}×"))
                });
            });
        let mut at = cursor.at;
        if ui
            .add(egui::DragValue::new(&mut at).prefix("position "))
            .changed()
        {
            cursor.go_to(at);
        }
    }

    fn move_on(&mut self, ui: &Ui, index: &Index, cursor: &mut Cursor) {
        if cursor.motion == Motion::Playing {
            self.owed += ui.input(|it| it.stable_dt).min(0.25) * FRAMES_PER_SECOND * self.speed;
            cursor.at += self.owed as usize;
            self.owed = self.owed.fract();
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

fn show_strip(ui: &mut Ui, index: &Index, cursor: &mut Cursor) {
    let (whole, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), 28.0), Sense::click_and_drag());
    response.widget_info(|| egui::WidgetInfo::slider(true, cursor.at as f64, "Timeline"));
    let (rect, last) = (whole.shrink2(vec2(4.0, 0.0)), index.last().max(1) as f32);
    let x_of = |at: usize| rect.left() + rect.width() * at as f32 / last;
    let position_of =
        |x: f32| (((x - rect.left()) / rect.width() * last).round() as usize).min(index.last());
    if let Some(pointer) = response.interact_pointer_pos() {
        cursor.go_to(position_of(pointer.x));
        ui.ctx().request_repaint();
    }

    ui.painter()
        .rect_filled(whole, 3.0, ui.visuals().extreme_bg_color);
    // However many signs there are, each point of width gets one line.
    for neighbours in index
        .signs
        .chunk_by(|a, b| x_of(a.at) as i32 == x_of(b.at) as i32)
    {
        let kind = neighbours
            .iter()
            .map(|it| it.kind)
            .max()
            .unwrap_or(Kind::Event);
        let top = if kind == Kind::Event {
            rect.center().y + 4.0
        } else {
            rect.top() + 5.0
        };
        ui.painter().vline(
            x_of(neighbours[0].at),
            Rangef::new(top, rect.bottom() - 3.0),
            Stroke::new(1.5, colour_of(ui, kind)),
        );
    }
    ui.painter().vline(
        x_of(cursor.at),
        rect.y_range(),
        Stroke::new(3.0, ui.visuals().strong_text_color()),
    );

    if let Some(pointer) = response.hover_pos() {
        let near = position_of(pointer.x - 3.0)..=position_of(pointer.x + 3.0);
        response.on_hover_ui_at_pointer(|ui| {
            ui.label(format!("at {}", position_of(pointer.x)));
            for sign in index
                .signs
                .iter()
                .filter(|it| near.contains(&it.at))
                .take(8)
            {
                ui.colored_label(
                    colour_of(ui, sign.kind),
                    format!("{}: {}", sign.at, text::name(&sign.text)),
                );
            }
        });
    }
}
