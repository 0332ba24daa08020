//! Refuses a field such as `Arc<Mutex<T>>`, whose clones all change together and so cannot rewind.
//!
//! This goes by the names in the field's type, to give a clear message. Behind an alias an `Arc` of a lock is caught
//! later, by the `probe` module of `hecs-rewind`.

use syn::visit::{self, Visit};
use syn::{Error, PathSegment, Result, Type};

use crate::syntax::type_arguments;

pub fn refuse_shared_state(ty: &Type) -> Result<()> {
    let mut search = Search {
        is_behind_pointer: false,
        found: false,
    };
    search.visit_type(ty);
    if !search.found {
        return Ok(());
    }
    let help = "this is shared mutable state, and a clone of it would not rewind. If play depends on it, own the value \
                directly. If not, write #[rewind(keep)] to leave the field as it is, or #[rewind(clone)] to rewind only \
                which object it points to";
    Err(Error::new_spanned(ty, help))
}

/// Looks through a type for a lock, a cell or an atomic that lies behind a shared pointer.
struct Search {
    /// Set within an `Arc`, an `Rc`, a `Weak` or a reference. A cell that the field owns is cloned with it.
    is_behind_pointer: bool,
    found: bool,
}

impl Search {
    fn behind_pointer(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_behind_pointer, true);
        visit(self);
        self.is_behind_pointer = outer;
    }
}

impl<'ast> Visit<'ast> for Search {
    fn visit_path_segment(&mut self, segment: &'ast PathSegment) {
        let name = segment.ident.to_string();
        let is_cell = matches!(
            &*name,
            "Mutex" | "RwLock" | "RefCell" | "Cell" | "AtomicCell" | "AtomicPtr"
        );
        let width = name
            .strip_prefix("AtomicU")
            .or(name.strip_prefix("AtomicI"));
        let is_atomic =
            name == "AtomicBool" || matches!(width, Some("8" | "16" | "32" | "64" | "size"));
        // A game's own `Cell` of a grid has no type argument.
        self.found |= self.is_behind_pointer
            && (is_atomic || is_cell && type_arguments(segment).next().is_some());
        if matches!(&*name, "Arc" | "Rc" | "Weak") {
            self.behind_pointer(|this| visit::visit_path_segment(this, segment));
        } else {
            visit::visit_path_segment(self, segment);
        }
    }

    fn visit_type_reference(&mut self, reference: &'ast syn::TypeReference) {
        self.behind_pointer(|this| visit::visit_type_reference(this, reference));
    }

    // The types in a signature or a trait's arguments are not held by the field.
    fn visit_type_fn_ptr(&mut self, _: &'ast syn::TypeFnPtr) {}

    fn visit_type_trait_object(&mut self, _: &'ast syn::TypeTraitObject) {}
}
