use hecs_rewind::Rewind;

#[derive(Clone)]
struct Texture;

#[derive(Clone, Rewind)]
struct Sprite {
    texture: Texture,
}

fn main() {}
