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
    loans: Vec<(TypeId, RefCell<Loan<'a>>)>,
    /// Whether anything has been asked for, lent or not, since a call began to be [watched](Self::watch).
    was_asked: Cell<bool>,
}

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
        self.loans.push((TypeId::of::<T>(), RefCell::new(loan)));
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
        self.was_asked.set(true);
        let loan = self.loan::<T>().map(RefCell::borrow);
        let value = loan.and_then(|loan| {
            let value = Ref::filter_map(loan, |loan| match loan {
                Loan::Shared(value) => value.downcast_ref(),
                Loan::Mutable(value) => value.downcast_ref(),
            });
            value.ok()
        });
        value.ok_or(Error::MissingContext {
            type_name: type_name::<T>(),
            mutable: false,
        })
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

    /// Runs `call`, and tells whether it asked for anything.
    pub(crate) fn watch<R>(&self, call: impl FnOnce() -> R) -> (R, bool) {
        let earlier = self.was_asked.replace(false);
        let (result, was_asked) = (call(), self.was_asked.get());
        self.was_asked.set(earlier || was_asked);
        (result, was_asked)
    }

    fn loan<T: Any>(&self) -> Option<&RefCell<Loan<'a>>> {
        self.loans
            .iter()
            .find(|(id, _)| *id == TypeId::of::<T>())
            .map(|(_, loan)| loan)
    }
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("loans", &self.loans.len())
            .finish()
    }
}
