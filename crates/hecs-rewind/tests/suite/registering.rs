use hecs_rewind::{Node, Registry, RegistryBuilder};

use crate::common::*;

fn refusal(builder: RegistryBuilder) -> String {
    builder.build().unwrap_err().to_string()
}

#[test]
fn repeated_names_and_types_are_refused() {
    assert!(
        refusal(builder().component::<u8>("health"))
            .starts_with("component `health` is registered twice")
    );
    assert!(
        refusal(builder().component::<Health>("hp"))
            .contains("Health` is registered as `health` and again as `hp`")
    );
    assert!(refusal(builder().ignore::<Health>()).contains("and again as `ignored`"));
    assert!(
        refusal(builder().prefab("cart", |(): &(), _| Ok(Node::new("", ()))))
            .starts_with("prefab `cart`")
    );
    assert!(
        refusal(builder().resource::<u8>("a").resource::<u8>("b"))
            .contains("`u8` is registered as `a`")
    );
}

#[test]
fn a_games_name_component_must_be_registered() {
    let names = Registry::builder().names(String::as_str, str::to_owned);
    assert!(refusal(names).contains("is used for names but is not registered"));
}

#[test]
fn the_order_of_registration_does_not_show_in_a_save() {
    let registries = [
        Registry::builder()
            .component::<Health>("health")
            .component::<Position>("position"),
        Registry::builder()
            .component::<Position>("position")
            .component::<Health>("health"),
    ];
    let [first, second] = registries.map(|builder| {
        let mut game = Game::with(builder);
        game.world.spawn((Health(1), at(2.0)));
        game.mark_placed();
        game.save()
    });
    assert_eq!(first, second);
}

#[test]
fn misuse_is_a_compile_error_that_says_what_to_write() {
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");
}
