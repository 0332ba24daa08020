//! Turns assets into keys and back. serde passes no context to a field, so a save or load lends one to the thread.

use std::any::{Any, TypeId, type_name};

use ahash::AHashMap;
use scoped_tls_hkt::scoped_thread_local;

use crate::context::Loans;
use crate::{Context, Error};

/// The outer error says that the store is not lent.
type KeyOf<A> = Box<dyn Fn(&A, &dyn Loans) -> Result<Option<String>, Error> + Send + Sync>;
type Find<A> = Box<dyn Fn(&str, &dyn Loans) -> Result<Option<A>, Error> + Send + Sync>;

struct Kind<A> {
    key_of: KeyOf<A>,
    find: Find<A>,
}

/// The [`Kind`] for each type of asset that a game has registered.
#[derive(Default)]
pub(crate) struct Assets(AHashMap<TypeId, Box<dyn Any + Send + Sync>>);

#[derive(Clone, Copy)]
struct Loan<'a>(&'a Assets, &'a dyn Loans);

scoped_thread_local!(static LENT: for<'a> Loan<'a>);

impl Assets {
    pub fn insert<A: Any, Store: Any>(
        &mut self,
        key_of: impl Fn(&A, &Store) -> Option<String> + Send + Sync + 'static,
        find: impl Fn(&str, &Store) -> Option<A> + Send + Sync + 'static,
    ) {
        let kind = Kind::<A> {
            key_of: Box::new(move |asset, context| context.lend(|store| key_of(asset, store))),
            find: Box::new(move |key, context| context.lend(|store| find(key, store))),
        };
        self.0.insert(TypeId::of::<A>(), Box::new(kind));
    }

    /// Runs `call`, in which assets can be serialized and deserialized.
    pub fn lend<R>(&self, context: &Context<'_>, call: impl FnOnce() -> R) -> R {
        LENT.set(Loan(self, context), call)
    }
}

/// Calls `convert` with what the thread has been lent.
fn with_kind<A: Any, R>(
    convert: impl FnOnce(&Kind<A>, &dyn Loans) -> Result<R, Error>,
) -> Result<R, String> {
    let name = type_name::<A>();
    if !LENT.is_set() {
        return Err(format!(
            "`{name}` can be saved as a key only in a component or resource, with `SavedAsKey` under that name, and \
             `Rewind` derived for each type around it"
        ));
    }
    LENT.with(|Loan(assets, context)| {
        let kind = assets
            .0
            .get(&TypeId::of::<A>())
            .and_then(|kind| kind.downcast_ref());
        let kind = kind.ok_or_else(|| {
            format!("`{name}` is not registered; add it with `RegistryBuilder::asset`")
        })?;
        convert(kind, context).map_err(|error| error.to_string())
    })
}

pub(super) fn key_of<A: Any>(asset: &A) -> Result<String, String> {
    with_kind(|kind, context| (kind.key_of)(asset, context))?
        .ok_or_else(|| format!("the game has no key for this `{}`", type_name::<A>()))
}

pub(super) fn find<A: Any>(key: &str) -> Result<A, String> {
    with_kind(|kind: &Kind<A>, context| (kind.find)(key, context))?.ok_or_else(|| {
        format!(
            "the game has no `{}` with the key `{key}`",
            type_name::<A>()
        )
    })
}
