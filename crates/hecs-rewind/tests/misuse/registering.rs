use hecs_rewind::{Registry, Rewind};

#[derive(Clone, Rewind)]
struct NoSerde(u8);

struct NoDerive;

fn main() {
    let _ = Registry::builder().component::<NoSerde>("a");
    let _ = Registry::builder().component::<NoDerive>("b");
}
