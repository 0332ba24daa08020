//! Makes the n-th call of a game's own code panic.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The calls that are still allowed, and where the last fuse blew. It is global so that the slots worker meets it too.
static FUSE: Mutex<(Option<usize>, Option<&str>)> = Mutex::new((None, None));

/// Each test holds this, as they share the fuse.
pub fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stands for a call of a game's code.
pub fn tick(site: &'static str) {
    let mut fuse = FUSE.lock().unwrap();
    match &mut fuse.0 {
        None => {}
        Some(left @ 1..) => *left -= 1,
        Some(0) => {
            *fuse = (None, Some(site));
            drop(fuse);
            // Unlike `panic!`, this prints nothing.
            resume_unwind(Box::new(site));
        }
    }
}

/// Runs `operation` on a fresh state with the fuse at each call in turn, and hands what is left to `check`, with the
/// fuse's length and the site. The panics must come from all of `sites`, which are separated by spaces.
pub fn at_every_call<S>(
    sites: &str,
    fresh: impl Fn() -> S,
    operation: impl Fn(&mut S),
    check: impl Fn(S, usize, &'static str),
) {
    let mut seen = BTreeSet::new();
    for length in 0.. {
        let mut state = fresh();
        *FUSE.lock().unwrap() = (Some(length), None);
        let result = catch_unwind(AssertUnwindSafe(|| operation(&mut state)));
        let (_, blown) = std::mem::take(&mut *FUSE.lock().unwrap());
        assert!(
            result.err().is_none_or(
                |panic| panic.downcast_ref::<&str>().copied() == blown && blown.is_some()
            )
        );
        let Some(site) = blown else { break };
        seen.insert(site);
        let checked = catch_unwind(AssertUnwindSafe(|| check(state, length, site)));
        assert!(
            checked.is_ok(),
            "after a panic in `{site}`, at call {length}"
        );
    }
    assert!(
        sites.split(' ').all(|site| seen.contains(site)),
        "it only reached {seen:?}"
    );
}
