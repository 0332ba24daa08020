//! A squad crosses three levels. It gains and loses members, and each level remembers what was done in it.

use hecs::{Entity, World};
use hecs_rewind::campaign::{Campaign, CampaignError, Traveller, Whereabouts};
use hecs_rewind::{
    Archive, BoxError, Capacity, Context, Node, Path, Registry, Rewind, Scene, Timeline,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Health(u32);

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Watches(Entity);

#[derive(Clone, Default, Serialize, Deserialize, Rewind)]
struct Gold(u32);

fn build(scene: &Scene, level: &str, world: &mut World) -> Result<(), BoxError> {
    scene.spawn(world, None, "Coin", ())?;
    if level == "Village" {
        let leader = scene.instantiate(world, None, "knight", 50_u32)?;
        let follower = scene.instantiate(world, None, "knight", 40_u32)?;
        world.insert(follower, (Watches(leader),))?;
        let sword = scene.spawn(world, None, "Sword", ())?;
        scene.spawn(world, None, "Smith", (Watches(sword),))?;
    }
    Ok(())
}

fn main() -> Result<(), BoxError> {
    let registry = Registry::builder()
        .component::<Health>("health")
        .component::<Watches>("watches")
        .resource::<Gold>("gold")
        .prefab("knight", |&health: &u32, _| {
            Ok(Node::new("Knight", (Health(health), Traveller)))
        })
        .prefab("dog", |(): &(), _| Ok(Node::new("Dog", (Health(10),))))
        .build()?;
    let (scene, mut world, mut gold) = (Scene::new(&registry), World::new(), Gold(25));
    let context = Context::new().with_mut(&mut gold);
    let enter = |campaign: &mut Campaign, world: &mut World, level: &str| {
        campaign.enter(world, level, &context, |world| build(&scene, level, world))
    };
    let find = |world: &World, path: &str| scene.find(world, &path.parse().ok()?);
    let get = |world: &World, path: &str| find(world, path).ok_or(format!("{path} is not here"));
    let [leader, follower, sword] = [
        "/0.Village/0.Knight",
        "/0.Village/1.Knight",
        "/0.Village/0.Sword",
    ];
    let (leader_path, follower_path): (Path, Path) = (leader.parse()?, follower.parse()?);

    println!("In the village the leader takes the sword and a coin, and a dog joins.");
    let mut campaign = Campaign::new(&registry);
    enter(&mut campaign, &mut world, "Village")?;
    let (item, holder) = (get(&world, sword)?, get(&world, leader)?);
    scene.set_parent(&mut world, item, Some(holder))?;
    world.despawn(get(&world, "/0.Village/0.Coin")?)?;
    let dog = scene.instantiate(&mut world, None, "dog", ())?;
    let dog_path = campaign.enlist(&mut world, dog, &context)?;
    campaign.leave(&mut world, "Village", &context)?;
    assert!(!world.contains(holder));

    println!("At camp the leader is healed, and in the forest the squad is as it was.");
    campaign.edit(&leader_path, &context, |world, knight| {
        world.insert_one(knight, Health(60))
    })??;
    assert_eq!(
        enter(&mut campaign, &mut world, "Forest")?.travellers.len(),
        3
    );
    assert_eq!(world.get::<&Health>(get(&world, leader)?)?.0, 60);
    assert_eq!(
        world.get::<&Watches>(get(&world, follower)?)?.0,
        get(&world, leader)?
    );

    println!("The follower dies, is saved by a rewind, and dies again. The dog stays behind.");
    let mut timeline = Timeline::new(&registry, Capacity::frames(60));
    let (safe, knight) = (
        timeline.record_with(&mut world, &context)?,
        get(&world, follower)?,
    );
    world.despawn(knight)?;
    assert_eq!(campaign.roster(&world)?[1].whereabouts, Whereabouts::Dead);
    timeline.seek_with(&mut world, safe, &context)?;
    assert_eq!(
        campaign.roster(&world)?[1].whereabouts,
        Whereabouts::Present(knight)
    );
    world.get::<&mut Health>(knight)?.0 = 0;
    campaign.bury(&mut world, knight)?;
    campaign.dismiss(&mut world, &dog_path)?;

    println!("The cave is streamed in before the forest is streamed out. No seek crosses that.");
    enter(&mut campaign, &mut world, "Cave")?;
    println!("A trap is set in the forest, and a bat flies from there into the cave.");
    campaign.set_active(&mut world, "Forest")?;
    let (trap, bat) = (
        scene.spawn(&mut world, None, "Trap", ())?,
        scene.spawn(&mut world, None, "Bat", ())?,
    );
    campaign.assign(&mut world, bat, "Cave")?;
    campaign.leave(&mut world, "Forest", &context)?;
    assert!(
        !world.contains(trap) && world.contains(bat) && campaign.active(&world) == Some("Cave")
    );
    assert!(timeline.seek_with(&mut world, safe, &context).is_err());
    assert!(find(&world, follower).is_none() && scene.find(&world, &dog_path).is_none());

    println!("The run is saved. Clearing the world without leaving the cave is an error.");
    let bytes = campaign.save(&mut world, &context)?.to_bytes()?;
    world.clear();
    assert!(matches!(
        campaign.leave(&mut world, "Cave", &context),
        Err(CampaignError::WorldCleared(_))
    ));

    println!("A menu reads the roster with no level loaded:");
    let archive = Archive::open(&bytes)?;
    let menu = Campaign::open(&registry, &archive)?;
    let nowhere = World::new();
    menu.roster(&nowhere)?
        .iter()
        .for_each(|member| println!("  {} {:?}", member.path, member.whereabouts));
    let health = menu.inspect(&nowhere, &follower_path, &context, |record| {
        record.get::<&Health>().map(|it| it.0)
    })?;
    assert_eq!(health, Some(0));

    println!("The run is resumed. The coin stays taken, and the smith sees the sword come home.");
    let (mut world, mut gold) = (World::new(), Gold(0));
    let (mut campaign, resumed) = Campaign::resume(
        &registry,
        &mut world,
        &archive,
        &Context::new().with_mut(&mut gold),
        |level, world| build(&scene, level, world),
    )?;
    assert!(gold.0 == 25 && campaign.loaded() == ["Cave"] && resumed.report.exact);
    for level in ["Forest", "Village"] {
        enter(&mut campaign, &mut world, level)?;
    }
    assert!(find(&world, "/0.Village/0.Coin").is_none() && scene.find(&world, &dog_path).is_some());
    assert_eq!(
        world.get::<&Watches>(get(&world, "/0.Village/0.Smith")?)?.0,
        get(&world, sword)?
    );

    println!("The village is reset: its coin is back, but not a second sword.");
    campaign.leave(&mut world, "Village", &context)?;
    campaign.reset("Village")?;
    enter(&mut campaign, &mut world, "Village")?;
    assert!(find(&world, "/0.Village/0.Coin").is_some());
    assert_eq!(
        scene.parent(&world, get(&world, sword)?),
        find(&world, leader)
    );

    println!("The forest is forgotten, with the trap and the dog in it.");
    campaign.travel(&mut world, "Cave", &context, |world| {
        build(&scene, "Cave", world)
    })?;
    campaign.forget("Forest")?;
    assert!(campaign.levels().eq(["Cave", "Village"]));
    enter(&mut campaign, &mut world, "Forest")?;
    assert!(find(&world, "/0.Trap").is_none() && scene.find(&world, &dog_path).is_none());
    Ok(())
}
