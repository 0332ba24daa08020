use hecs_rewind::Rewind;

#[derive(Clone, Rewind)]
struct Misspelt(#[rewind(skip)] u8);

#[derive(Clone, Rewind)]
#[rewind(keep)]
struct Misplaced(u8);

#[derive(Clone, Rewind)]
#[rewind(plain)]
struct NotPod(String);

#[derive(Clone, Copy, Rewind)]
union Either {
    a: u8,
}

fn main() {}

#[derive(Clone, Rewind)]
struct KeptAndSaved(
    #[rewind(keep)]
    #[serde(with = "SavedAsKey::<u32>")]
    u32,
);
