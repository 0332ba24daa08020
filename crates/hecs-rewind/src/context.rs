//! The values that a game lends to one call, found by their types.
//!
//! It uses only `error`. It sees no world, does no I/O, and runs nothing but the closures that it is given.

use std::any::{Any, TypeId, type_name};
use std::cell::{Cell, Ref, RefCell, RefMut};
use std::fmt;

use crate::Error;

/// What a game lends to one call: its registered resources, and whatever its prefabs and hooks need.
///
/// It holds one borrow for each type. Nothing in it needs to be `Send`.
///
/// ```
/// use hecs_rewind::Context;
///
/// struct Assets(&'static str);
/// struct Score(u32);
///
/// let (assets, mut score) = (Assets("tiles.png"), Score(0));
/// let context = Context::new().with(&assets).with_mut(&mut score);
/// context.get_mut::<Score>()?.0 += 1;
/// assert_eq!(context.get::<Assets>()?.0, "tiles.png");
/// assert!(context.get_mut::<Assets>().is_err());
/// # Ok::<(), hecs_rewind::Error>(())
/// ```
#[derive(Default)]
pub struct Context<'a> {
    loans: Vec<LentValue<'a>>,
    /// Whether anything has been asked for, lent or not, since a call began to be [watched](Self::watch).
    was_asked: Cell<bool>,
}

/// One value of a context. Its `RefCell` lets hooks borrow it mutably, though they share the context.
struct LentValue<'a> {
    id: TypeId,
    type_name: &'static str,
    loan: RefCell<Loan<'a>>,
}

/// How the game lent a value.
enum Loan<'a> {
    Shared(&'a dyn Any),
    Mutable(&'a mut dyn Any),
}

impl<'a> Context<'a> {
    /// A context that holds nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lends a value for reading.
    ///
    /// # Panics
    /// If a value of this type is lent already, since nothing could tell the two apart.
    #[must_use]
    #[track_caller]
    pub fn with<T: Any>(self, value: &'a T) -> Self {
        self.add::<T>(Loan::Shared(value))
    }

    /// Lends a value for reading and writing.
    ///
    /// # Panics
    /// As for [`with`](Self::with).
    #[must_use]
    #[track_caller]
    pub fn with_mut<T: Any>(self, value: &'a mut T) -> Self {
        self.add::<T>(Loan::Mutable(value))
    }

    #[track_caller]
    fn add<T: Any>(mut self, loan: Loan<'a>) -> Self {
        assert!(
            self.loan::<T>().is_none(),
            "`{}` is lent twice; give each value a type of its own",
            type_name::<T>()
        );
        self.loans.push(LentValue {
            id: TypeId::of::<T>(),
            type_name: type_name::<T>(),
            loan: RefCell::new(loan),
        });
        self
    }

    /// Borrows the value of type `T`.
    ///
    /// # Errors
    /// [`Error::MissingContext`] if there is none.
    ///
    /// # Panics
    /// If a result of [`get_mut`](Self::get_mut) for the same type is still held.
    pub fn get<T: Any>(&self) -> Result<Ref<'_, T>, Error> {
        <dyn Loans>::get(self)
    }

    /// Borrows the value of type `T` mutably.
    ///
    /// # Errors
    /// [`Error::MissingContext`] if there is none, or it was lent for reading only.
    ///
    /// # Panics
    /// If another borrow of the same type is still held.
    pub fn get_mut<T: Any>(&self) -> Result<RefMut<'_, T>, Error> {
        self.was_asked.set(true);
        let loan = self.loan::<T>().map(RefCell::borrow_mut);
        let value = loan.and_then(|loan| {
            let value = RefMut::filter_map(loan, |loan| match loan {
                Loan::Shared(_) => None,
                Loan::Mutable(value) => value.downcast_mut(),
            });
            value.ok()
        });
        value.ok_or(Error::MissingContext {
            type_name: type_name::<T>(),
            mutable: true,
        })
    }

    /// Runs `call`, and tells whether it asked the context for anything. That shows whether a prefab or a conversion
    /// depends on more than its arguments.
    pub(crate) fn watch<R>(&self, call: impl FnOnce() -> R) -> (R, bool) {
        let earlier = self.was_asked.replace(false);
        let result = call();
        let was_asked = self.was_asked.get();
        // Calls can nest, and an outer one must still see what was asked before and within this one.
        self.was_asked.set(earlier || was_asked);
        (result, was_asked)
    }

    /// The types that are lent mutably, with their names.
    pub(crate) fn mutable_types(&self) -> impl Iterator<Item = (TypeId, &'static str)> {
        self.loans
            .iter()
            .filter(|lent| matches!(*lent.loan.borrow(), Loan::Mutable(_)))
            .map(|lent| (lent.id, lent.type_name))
    }

    fn loan<T: Any>(&self) -> Option<&RefCell<Loan<'a>>> {
        self.loans
            .iter()
            .find(|it| it.id == TypeId::of::<T>())
            .map(|it| &it.loan)
    }
}

/// A [`Context`] without its lifetime parameter. Assets reach the context through a thread-local, and that lifetime
/// cannot be shortened to fit the thread-local's.
pub(crate) trait Loans {
    /// Borrows the value of this type for reading, if one is lent.
    fn find(&self, id: TypeId) -> Option<Ref<'_, dyn Any>>;
}

impl Loans for Context<'_> {
    fn find(&self, id: TypeId) -> Option<Ref<'_, dyn Any>> {
        self.was_asked.set(true);
        let loan = self.loans.iter().find(|it| it.id == id)?.loan.borrow();
        Some(Ref::map(loan, |loan| match loan {
            Loan::Shared(value) => *value,
            Loan::Mutable(value) => &**value,
        }))
    }
}

impl dyn Loans + '_ {
    fn get<T: Any>(&self) -> Result<Ref<'_, T>, Error> {
        let value = self
            .find(TypeId::of::<T>())
            .and_then(|value| Ref::filter_map(value, <dyn Any>::downcast_ref).ok());
        value.ok_or(Error::MissingContext {
            type_name: type_name::<T>(),
            mutable: false,
        })
    }

    /// Calls `call` with the value of type `T`. `()` need not be lent.
    pub fn lend<T: Any, R>(&self, call: impl FnOnce(&T) -> R) -> Result<R, Error> {
        // The cast succeeds only if `T` is `()`.
        match (&() as &dyn Any).downcast_ref() {
            Some(unit) => Ok(call(unit)),
            None => Ok(call(&*self.get()?)),
        }
    }
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("loans", &self.loans.len())
            .finish()
    }
}
