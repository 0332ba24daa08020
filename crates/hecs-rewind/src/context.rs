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
    /// Set while a call is [watched](Self::watch).
    borrows: Cell<Option<Vec<Borrow>>>,
}

/// One request for a value of the context, whether it was lent or not.
pub(crate) struct Borrow {
    pub of: TypeId,
    pub is_mutable: bool,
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
        self.note(TypeId::of::<T>(), false);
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
        self.note(TypeId::of::<T>(), true);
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

    /// Runs `call`, and lists what it asked for.
    pub(crate) fn watch<R>(&self, call: impl FnOnce() -> R) -> (R, Vec<Borrow>) {
        self.borrows.set(Some(Vec::new()));
        (call(), self.borrows.take().unwrap_or_default())
    }

    fn note(&self, of: TypeId, is_mutable: bool) {
        if let Some(mut borrows) = self.borrows.take() {
            borrows.push(Borrow { of, is_mutable });
            self.borrows.set(Some(borrows));
        }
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
