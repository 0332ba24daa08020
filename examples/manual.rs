//! Has the tests compile and run every Rust snippet of the manual.

#![cfg(doctest)]

macro_rules! pages {
    ($($name:ident $file:literal,)*) => {$(
        #[doc = include_str!(concat!("../", $file))]
        mod $name {}
    )*};
}

pages! {
    readme "README.md",
    guide "docs/guide.md",
    checking "docs/checking.md",
    components "docs/components.md",
    determinism "docs/determinism.md",
    rewinding "docs/rewinding.md",
    time "docs/time.md",
    speed "docs/speed.md",
    replays "docs/replays.md",
    recordings "docs/recordings.md",
    updates "docs/updates.md",
    storage "docs/storage.md",
    campaigns "docs/campaigns.md",
    identity "docs/identity.md",
}
