use hecs_rewind::Rewind;

#[derive(Clone)]
struct Texture;

#[derive(Clone, Rewind)]
struct Sprite {
    texture: Texture,
}

// However deep the field lies, and however many types hold it, that is the only error.
#[derive(Clone, Rewind)]
struct Look {
    layers: std::collections::HashMap<String, Vec<Sprite>>,
    shadow: Option<Sprite>,
}

// It has the traits of a function pointer.
#[derive(Clone, Rewind)]
struct Borrowed(&'static Vec<u8>);

fn main() {}
