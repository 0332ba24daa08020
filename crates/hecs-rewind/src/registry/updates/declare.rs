//! The builder's methods by which a game lists its updates.

use std::any::Any;

use super::{Combine, Item, MakeComponent, Step};
use crate::registry::versions::{Erased, Form, unerase};
use crate::registry::{RegistryBuilder, Versions};
use crate::{Savable, Subject};

/// Changes that old saves must be brought through.
///
/// Renames, discards, splits, merges and redirects run in the order of these calls, so add new ones at the end. A save
/// remembers which of them its game had, and is spared those. So an old name or path can be used again later.
impl RegistryBuilder {
    /// Gives something a new version, because the meaning of its values has changed.
    ///
    /// ```
    /// use hecs_rewind::updates::{Item, Versions};
    /// use hecs_rewind::{Registry, Rewind};
    /// use serde::{Deserialize, Serialize};
    ///
    /// #[derive(Serialize, Deserialize)]
    /// struct HealthV1 { percent: u8 }
    ///
    /// #[derive(Clone, Serialize, Deserialize, Rewind)]
    /// struct Health { points: u32 }
    ///
    /// let versions = Versions::<HealthV1>::first().then(|old| Health { points: u32::from(old.percent) * 5 });
    /// let registry = Registry::builder().component::<Health>("health").versions(Item::Component("health"), versions);
    /// assert!(registry.build().is_ok());
    /// ```
    ///
    /// The last version is the type that is saved. For a type with a kept field and no serde derive, it is any serde
    /// type that has the other fields.
    pub fn versions<T>(mut self, item: Item<'_>, versions: Versions<T>) -> Self {
        let updates = &mut self.registrations.updates;
        let (role, name) = item.role_and_name();
        if updates
            .chains
            .insert((role, name.clone()), versions.chain)
            .is_some()
        {
            updates.first_mistake.get_or_insert(format!(
                "{} is given versions twice",
                Subject::new(role, &name, None)
            ));
        }
        self
    }

    /// Loads what was saved as `item` under a new name.
    ///
    /// ```
    /// use hecs_rewind::updates::Item;
    /// use hecs_rewind::{Archive, Registry};
    ///
    /// let old = Registry::builder().component::<u32>("hp").build()?;
    /// let mut world = hecs::World::new();
    /// let hero = world.spawn((80_u32,));
    /// let bytes = old.save(&mut world)?.to_bytes()?;
    ///
    /// let new = Registry::builder().component::<u32>("health").rename(Item::Component("hp"), "health").build()?;
    /// let mut world = hecs::World::new();
    /// new.load(&mut world, &Archive::open(&bytes)?)?;
    /// assert_eq!(*world.get::<&u32>(hero)?, 80);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn rename(mut self, item: Item<'_>, to: &str) -> Self {
        let (role, from) = item.role_and_name();
        self.registrations.updates.add(
            &["rename", role.word(), &from, to],
            Step::Rename {
                role,
                from: from.clone(),
                to: to.to_owned(),
            },
        );
        self
    }

    /// Drops `item` from old saves, which would otherwise carry it along as unknown. Discarding a prefab drops the
    /// objects that it built, unless the level still has them.
    ///
    /// ```
    /// use hecs_rewind::updates::Item;
    /// use hecs_rewind::{Archive, Registry};
    ///
    /// let mut world = hecs::World::new();
    /// world.spawn((3_u32,));
    /// let bytes = Registry::builder().component::<u32>("luck").build()?.save(&mut world)?.to_bytes()?;
    ///
    /// let new = Registry::builder().discard(Item::Component("luck")).build()?;
    /// assert!(new.load(&mut hecs::World::new(), &Archive::open(&bytes)?)?.unknown.is_empty());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn discard(mut self, item: Item<'_>) -> Self {
        let (role, name) = item.role_and_name();
        self.registrations.updates.add(
            &["discard", role.word(), &name],
            Step::Discard {
                role,
                name: name.clone(),
            },
        );
        self
    }

    /// Makes the component `to` from the saved component `from`. Call it once for each part.
    ///
    /// `from` is loaded as well if it is still registered, and is otherwise used up. If either has
    /// [versions](Self::versions), `Old` or `New` must be the type of exactly one of them.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry};
    ///
    /// let mut world = hecs::World::new();
    /// let timer = world.spawn((125_u32,));
    /// let bytes = Registry::builder().component::<u32>("time").build()?.save(&mut world)?.to_bytes()?;
    ///
    /// let new = Registry::builder()
    ///     .component::<u16>("minutes")
    ///     .component::<u8>("seconds")
    ///     .split("time", "minutes", |time: u32| Some((time / 60) as u16))
    ///     .split("time", "seconds", |time: u32| Some((time % 60) as u8))
    ///     .build()?;
    /// let mut world = hecs::World::new();
    /// new.load(&mut world, &Archive::open(&bytes)?)?;
    /// assert_eq!(*world.get::<&u16>(timer)?, 2);
    /// assert_eq!(*world.get::<&u8>(timer)?, 5);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn split<Old: Savable + Any, New: Savable + Any>(
        self,
        from: &str,
        to: &str,
        part: impl Fn(Old) -> Option<New> + Send + Sync + 'static,
    ) -> Self {
        self.combine(
            vec![(from.to_owned(), Form::of::<Old>())],
            to,
            // A split has one input. An object that lacks it gets nothing.
            move |mut old| part(unerase(old.pop()??)),
        )
    }

    /// Makes the component `to` from two saved components, for each object that has either. It may be one of the two.
    ///
    /// Otherwise it is like [`split`](Self::split).
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry};
    ///
    /// let old = Registry::builder().component::<u8>("gold").component::<u16>("silver").build()?;
    /// let mut world = hecs::World::new();
    /// let purse = world.spawn((2_u8, 50_u16));
    /// let bytes = old.save(&mut world)?.to_bytes()?;
    ///
    /// let new = Registry::builder()
    ///     .component::<u32>("coins")
    ///     .merge(["gold", "silver"], "coins", |gold: Option<u8>, silver: Option<u16>| {
    ///         Some(100 * u32::from(gold.unwrap_or(0)) + u32::from(silver.unwrap_or(0)))
    ///     })
    ///     .build()?;
    /// let mut world = hecs::World::new();
    /// new.load(&mut world, &Archive::open(&bytes)?)?;
    /// assert_eq!(*world.get::<&u32>(purse)?, 250);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn merge<A: Savable + Any, B: Savable + Any, New: Savable + Any>(
        self,
        [a, b]: [&str; 2],
        to: &str,
        whole: impl Fn(Option<A>, Option<B>) -> Option<New> + Send + Sync + 'static,
    ) -> Self {
        let inputs = vec![
            (a.to_owned(), Form::of::<A>()),
            (b.to_owned(), Form::of::<B>()),
        ];
        self.combine(inputs, to, move |mut old| {
            whole(old[0].take().map(unerase), old[1].take().map(unerase))
        })
    }

    /// Adds the step for a split or a merge.
    fn combine<New: Savable + Any>(
        mut self,
        inputs: Vec<(String, Form)>,
        to: &str,
        make: impl Fn(Vec<Option<Erased>>) -> Option<New> + Send + Sync + 'static,
    ) -> Self {
        // The words cannot borrow from `inputs`, which moves into the step.
        let names: Vec<String> = inputs.iter().map(|(name, _)| name.clone()).collect();
        let words: Vec<&str> = ["combine", to]
            .into_iter()
            .chain(names.iter().map(String::as_str))
            .collect();
        let make: MakeComponent = Box::new(move |old| Some(Box::new(make(old)?)));
        self.registrations.updates.add(
            &words,
            Step::Combine(Combine {
                inputs,
                output: (to.to_owned(), Form::of::<New>()),
                make,
            }),
        );
        self
    }

    /// Says that the object saved at the path `from`, and all that was born under it, is now at `to`.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry, Scene};
    ///
    /// let build_level = |registry: &Registry, name: &str| {
    ///     let (scene, mut world) = (Scene::new(registry), hecs::World::new());
    ///     let door = scene.spawn(&mut world, None, name, (10_u32,)).unwrap();
    ///     scene.mark_placed(&mut world, "hall");
    ///     (world, door)
    /// };
    /// let old = Registry::builder().component::<u32>("health").build()?;
    /// let (mut world, door) = build_level(&old, "Door");
    /// *world.get::<&mut u32>(door)? = 1;
    /// let bytes = old.save(&mut world)?.to_bytes()?;
    ///
    /// let new = Registry::builder().component::<u32>("health").redirect("/0.Door", "/0.Gate").build()?;
    /// let (mut world, gate) = build_level(&new, "Gate");
    /// new.load(&mut world, &Archive::open(&bytes)?)?;
    /// assert_eq!(*world.get::<&u32>(gate)?, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn redirect(mut self, from: &str, to: &str) -> Self {
        let updates = &mut self.registrations.updates;
        if let Some((from, to)) = updates.parse(from).zip(updates.parse(to)) {
            updates.add(
                &["redirect", &from.to_string(), &to.to_string()],
                Step::Redirect { from, to },
            );
        }
        self
    }

    /// Says that the placed object at `path`, and those placed under it, are gone from the level on purpose. A load
    /// then does not respawn them. Give the path as it is after all redirects.
    ///
    /// Objects that were spawned under it during play are not dropped.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry, Scene};
    ///
    /// let build_level = |registry: &Registry, names: &[&str]| {
    ///     let (scene, mut world) = (Scene::new(registry), hecs::World::new());
    ///     for name in names {
    ///         scene.spawn(&mut world, None, name, ()).unwrap();
    ///     }
    ///     scene.mark_placed(&mut world, "farm");
    ///     world
    /// };
    /// let old = Registry::builder().build()?;
    /// let bytes = old.save(&mut build_level(&old, &["Hall", "Shed"]))?.to_bytes()?;
    ///
    /// let new = Registry::builder().retire("/0.Shed").build()?;
    /// let mut world = build_level(&new, &["Hall"]);
    /// let report = new.load(&mut world, &Archive::open(&bytes)?)?;
    /// assert_eq!(report.retired[0].to_string(), "/0.Shed");
    /// assert_eq!(Scene::new(&new).find(&world, &report.retired[0]), None);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn retire(mut self, path: &str) -> Self {
        let path = self.registrations.updates.parse(path);
        self.registrations.updates.retired.extend(path);
        self
    }

    /// Makes a load fail if the save holds anything that is not registered.
    /// Otherwise those are reported, and carried into the next save.
    pub fn refuse_unknown(mut self, refuse: bool) -> Self {
        self.registrations.updates.refuses_unknown = refuse;
        self
    }

    /// Whether encoding a save also reads each value back, and fails if serde cannot. By default it is on in debug
    /// builds only.
    ///
    /// # What serde cannot read back
    ///
    /// `skip`, `skip_serializing_if`, `flatten`, `tag`, `untagged`, `transparent` and `with` all work, as do recursive
    /// types, any map keys, 128-bit integers and non-finite floats. A few combinations serialize but do not deserialize
    /// in any format:
    ///
    /// - `skip_serializing` with no default
    /// - `skip_serializing_if` within a tuple
    /// - 128-bit integers under `flatten`, `tag` or `untagged`
    ///
    /// serde reads what is under `flatten`, `tag` or `untagged` through a buffer of its own. There a removed field is
    /// not reported, and a number that becomes a narrower float is rounded without an error.
    pub fn verify_saves(mut self, verify: bool) -> Self {
        self.registrations.updates.verifies = Some(verify);
        self
    }
}
