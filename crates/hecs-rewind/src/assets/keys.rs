//! Turns assets into keys and back. serde passes no context to a field, so a save or load lends one to the thread.

use std::any::{Any, TypeId, type_name};

use ahash::AHashMap;
use scoped_tls_hkt::scoped_thread_local;

use crate::context::Loans;
use crate::{Context, Error};

/// Gives an asset's key, if the game has one. The error says that the game's store of assets is not in the context.
type KeyOf<A> = Box<dyn Fn(&A, &dyn Loans) -> Result<Option<String>, Error> + Send + Sync>;
/// Gives the asset that has a key, if the game has one. The error is that of [`KeyOf`].
type Find<A> = Box<dyn Fn(&str, &dyn Loans) -> Result<Option<A>, Error> + Send + Sync>;

/// The two functions that a game has registered for assets of type `A`, wrapped so that they take their store from the
/// context.
struct KeyFunctions<A> {
    key_of: KeyOf<A>,
    find: Find<A>,
}

/// The [`KeyFunctions`] for each type of asset. The registry's builder fills it, and the codecs lend it while they run.
#[derive(Default)]
pub(crate) struct Assets(AHashMap<TypeId, Box<dyn Any + Send + Sync>>);

/// What [`Assets::lend`] puts within the thread's reach.
#[derive(Clone, Copy)]
struct LentAssets<'a> {
    assets: &'a Assets,
    context: &'a dyn Loans,
}

scoped_thread_local!(static LENT: for<'a> LentAssets<'a>);

impl Assets {
    pub fn insert<A: Any, Store: Any>(
        &mut self,
        key_of: impl Fn(&A, &Store) -> Option<String> + Send + Sync + 'static,
        find: impl Fn(&str, &Store) -> Option<A> + Send + Sync + 'static,
    ) {
        let functions = KeyFunctions::<A> {
            key_of: Box::new(move |asset, context| context.lend(|store| key_of(asset, store))),
            find: Box::new(move |key, context| context.lend(|store| find(key, store))),
        };
        self.0.insert(TypeId::of::<A>(), Box::new(functions));
    }

    /// Runs `call`, in which assets can be serialized and deserialized.
    pub fn lend<R>(&self, context: &Context<'_>, call: impl FnOnce() -> R) -> R {
        LENT.set(
            LentAssets {
                assets: self,
                context,
            },
            call,
        )
    }
}

/// Calls `convert` with the functions for `A` and the context that the thread has been lent. An error is a text, since
/// it has to pass through serde.
fn with_key_functions<A: Any, R>(
    convert: impl FnOnce(&KeyFunctions<A>, &dyn Loans) -> Result<R, Error>,
) -> Result<R, String> {
    let name = type_name::<A>();
    // The registry lends them only for a type in which the derive has seen a `SavedAsKey`.
    if !LENT.is_set() {
        return Err(format!(
            "`{name}` can be saved as a key only in a component or resource, with `SavedAsKey` under that name, and \
             `Rewind` derived for each type around it"
        ));
    }
    LENT.with(|LentAssets { assets, context }| {
        let functions = assets
            .0
            .get(&TypeId::of::<A>())
            .and_then(|functions| functions.downcast_ref());
        let functions = functions.ok_or_else(|| {
            format!("`{name}` is not registered; add it with `RegistryBuilder::asset`")
        })?;
        convert(functions, context).map_err(|error| error.to_string())
    })
}

pub(super) fn key_of<A: Any>(asset: &A) -> Result<String, String> {
    with_key_functions(|functions, context| (functions.key_of)(asset, context))?
        .ok_or_else(|| format!("the game has no key for this `{}`", type_name::<A>()))
}

pub(super) fn find<A: Any>(key: &str) -> Result<A, String> {
    with_key_functions(|functions: &KeyFunctions<A>, context| (functions.find)(key, context))?
        .ok_or_else(|| {
            format!(
                "the game has no `{}` with the key `{key}`",
                type_name::<A>()
            )
        })
}
