//! A patch moves an object from one level to another.

use super::*;

const BEFORE: &str = "/0.A/0.Smith";
const AFTER: &str = "/0.B/0.Smith";

/// A has the hero.
fn build_with_smith_in(
    home: &str,
    scene: &Scene,
    level: &str,
    world: &mut World,
) -> Result<(), BoxError> {
    if level == "A" {
        scene.spawn(world, None, "Hero", (Traveller, Health(30)))?;
    }
    if level == home {
        let smith = scene.spawn(world, None, "Smith", (Health(10), Sprite("smith")))?;
        scene.spawn(world, Some(smith), "Hammer", (Health(1),))?;
    }
    Ok(())
}

const OLD: Build = |scene, level, world| build_with_smith_in("A", scene, level, world);
const NEW: Build = |scene, level, world| build_with_smith_in("B", scene, level, world);

/// Plays in A, takes each route, and patches the game at its end.
fn after_each_route(play: impl Fn(&mut Run), check: impl Fn(&mut Run)) {
    let routes: [&[&str]; 5] = [&[], &["C"], &["B"], &["B", "A"], &["B", "C"]];
    for route in routes {
        let mut run = Run::with(builder(), OLD);
        play(&mut run);
        route.iter().for_each(|level| drop(run.go(level)));
        let registry = || builder().redirect(BEFORE, AFTER);
        run.patch(registry(), NEW);
        // A save that is made before the smith has arrived must keep him too.
        run.patch(registry(), NEW);
        run.go("A");
        assert_eq!(run.paths(), ["/0.A/0.Hero"], "after {route:?}");
        run.go("B");
        check(&mut run);
    }
}

#[test]
fn a_living_object_takes_its_state_children_and_references_to_another_level() {
    let play = |run: &mut Run| {
        run.game.set(run.at(BEFORE), Health(3));
        run.game.instantiate(Some(run.at(BEFORE)), "goblin", 8_u32);
        run.aim("/0.A/0.Hero", run.at(BEFORE));
    };
    after_each_route(play, |run| {
        let below = ["", "/0.Goblin", "/0.Hammer"].map(|it| format!("{AFTER}{it}"));
        assert_eq!(run.paths()[1..], below);
        assert_eq!(run.game.of(AFTER), Some(Sprite("smith")));
        assert_eq!(run.health_aimed_at(run.at("/0.A/0.Hero")), Some(3));
        assert_eq!(
            run.game
                .scene
                .children(&run.game.world, run.at(AFTER))
                .len(),
            2
        );
    });
}

#[test]
fn a_destroyed_object_stays_destroyed_in_another_level() {
    let play = |run: &mut Run| {
        let smith = run.at(BEFORE);
        run.game
            .scene
            .despawn(&mut run.game.world, &[smith])
            .unwrap();
    };
    after_each_route(play, |run| assert_eq!(run.paths(), ["/0.A/0.Hero"]));
}

#[test]
fn only_a_redirect_that_matches_nothing_in_the_whole_run_is_reported() {
    let mut run = Run::with(builder(), OLD);
    run.go("C");
    let bytes = run.save();
    let registry = builder()
        .redirect(BEFORE, AFTER)
        .redirect("/0.A/0.Smiht", "/0.B/0.Cook");
    let Game {
        registry,
        scene,
        mut world,
        ..
    } = Game::with(registry);
    let (archive, context) = (Archive::open(&bytes).unwrap(), Context::new());
    let build = |level: &str, world: &mut World| NEW(&scene, level, world);
    let unused = [(path("/0.A/0.Smiht"), path("/0.B/0.Cook"))];

    let tried = Campaign::dry_run(&registry, &archive, &context, build).unwrap();
    assert_eq!(tried.run.unused_redirects, unused);
    let (_, resumed) = Campaign::resume(&registry, &mut world, &archive, &context, build).unwrap();
    assert_eq!(resumed.report.unused_redirects, unused);
}
