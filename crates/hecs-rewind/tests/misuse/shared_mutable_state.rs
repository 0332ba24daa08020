use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex};

use hecs_rewind::Rewind;

#[derive(Clone, Rewind)]
struct Locked(Arc<Mutex<u32>>);

#[derive(Clone, Rewind)]
struct Counted(Vec<Arc<AtomicU32>>);

type Shared = Arc<Mutex<u32>>;

#[derive(Clone, Rewind)]
struct Aliased(Shared);

#[derive(Clone, Rewind)]
struct Nested(Option<Shared>);

#[derive(serde::Serialize, serde::Deserialize)]
struct Inner(Mutex<u32>);

#[derive(Clone, Rewind)]
struct Wrapped(Arc<Inner>);

struct Purse(Mutex<u32>);

mod through_the_lock {
    pub fn serialize<S: serde::Serializer>(purse: &std::sync::Arc<super::Purse>, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u32(*purse.0.lock().unwrap())
    }
}

#[derive(Clone, Rewind)]
struct Adapted(#[serde(with = "through_the_lock")] Arc<Purse>);

fn main() {}
