//! Prints what must be the same on every platform.

fn main() -> Result<(), hecs_rewind::Error> {
    print!("{}", platforms::Game::first_visit()?.fingerprint()?);
    Ok(())
}
