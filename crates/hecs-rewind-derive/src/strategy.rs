//! Chooses how each field is compared and searched. The `probe` module of `hecs-rewind` is the other half.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Error, GenericArgument, PathArguments, PathSegment, Result, Type};

use crate::adapter;
use crate::model::{Field, Mode, Model};

/// An expression that has the methods of `Rewind`, for values of this field's type. A kept field has only those of
/// `Kept`.
pub fn for_field(field: &Field<'_>) -> TokenStream {
    let name = field.strategy_name();
    quote!(Self::#name())
}

/// The function that [`for_field`] calls. The compiler's choice takes time, so it is made once for each field.
pub fn function(model: &Model<'_>, field: &Field<'_>) -> TokenStream {
    let (name, ty) = (field.strategy_name(), field.ty);
    if field.mode == Mode::Keep {
        let size = field.size.iter();
        // The compiler picks a trait without regard to lifetimes, and `&str` is `Rewind` only if it is static.
        let tiers = if model.input.generics.lifetimes().next().is_some() {
            quote!(&&)
        } else {
            quote!(&&&&)
        };
        return quote! {
            #[inline]
            fn #name() -> __p::Kept<#ty> { (#tiers __p::Probe::<#ty, ()>::new(())).pick_kept() #(.sized(#size))* }
        };
    }
    let strategy = match field.mode {
        Mode::Serde => quote!(__p::BySerde),
        Mode::Clone => cloned(model, field),
        Mode::Auto | Mode::Keep => automatic(model, field),
    };
    let strategy = quote_spanned!(ty.span()=> { #strategy });
    let calls = quote_spanned!(ty.span()=> __p::field::<#ty, _>(#strategy));
    // With the field's span throughout, a field that has no strategy gives one error.
    quote_spanned! {ty.span()=>
        #[inline]
        fn #name() -> impl __Calls<#ty> { #calls }
    }
}

/// The best that the field's type allows, or else its serde adapter.
fn automatic(model: &Model<'_>, field: &Field<'_>) -> TokenStream {
    let leaves = Leaves {
        are_assets: field.adapter.is_asset(),
        may_borrow: model.input.generics.lifetimes().next().is_some(),
    };
    let own = for_type(field.ty, leaves);
    match adapter::strategy(model, field) {
        Some(adapter) => quote!(#own.or_adapt(#adapter)),
        None => own,
    }
}

/// Stored as clones, and looked into as far as it can be.
fn cloned(model: &Model<'_>, field: &Field<'_>) -> TokenStream {
    let stored = by_clone(field.ty);
    // The compiler picks a trait without regard to lifetimes, and then refuses what it has picked.
    if model.input.generics.lifetimes().next().is_some() {
        return stored;
    }
    let seen = automatic(model, field);
    quote!(__p::Cloned(#stored, #seen.or_use(__p::ByClone)))
}

/// What is known of the innermost types of a field.
#[derive(Clone, Copy)]
struct Leaves {
    /// Then they need no trait but `Clone`.
    are_assets: bool,
    may_borrow: bool,
}

/// The types that a foreign container such as `IndexMap` may hold. A name in capitals may be a constant.
fn foreign_arguments(ty: &Type) -> Vec<&Type> {
    let Type::Path(path) = ty else {
        return Vec::new();
    };
    let foreign = path
        .path
        .segments
        .last()
        .filter(|last| CONTAINERS.iter().all(|name| last.ident != name));
    let is_type = |ty: &&Type| match ty {
        Type::Path(path) => path.path.segments.last().is_some_and(|last| {
            let name = last.ident.to_string();
            name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase)
        }),
        Type::Array(_) | Type::Tuple(_) => true,
        _ => false,
    };
    foreign
        .into_iter()
        .flat_map(type_arguments)
        .filter(is_type)
        .collect()
}

/// The compiler makes the choice, as only it knows which traits a type has. It is also given the choices for the
/// type's arguments, which is how a `Vec` of a foreign type gets by without an impl of its own.
fn for_type(ty: &Type, leaves: Leaves) -> TokenStream {
    let none = || quote!(());
    let for_type = |ty| for_type(ty, leaves);
    let inner: Vec<TokenStream> = match ty {
        Type::Paren(inner) => return for_type(&inner.elem),
        Type::Group(inner) => return for_type(&inner.elem),
        Type::Slice(slice) => return for_type(&slice.elem),
        Type::FnPtr(_) => return quote!(__p::ByEquality),
        Type::Path(path) if holds_trait_object(path) => {
            let stored = by_clone(ty);
            return quote!(__p::Cloned(#stored, (&&__p::Probe::<#ty, ()>::new(())).pick_serde()));
        }
        Type::Tuple(tuple) => tuple.elems.iter().map(for_type).collect(),
        Type::Array(array) => vec![for_type(&array.elem), none()],
        Type::Path(path) => {
            let arguments = path
                .path
                .segments
                .last()
                .into_iter()
                .flat_map(type_arguments);
            // A bare `N` may be a constant, which only looks like a type. No container that we know takes one.
            let known = path
                .path
                .segments
                .last()
                .is_some_and(|last| CONTAINERS.iter().any(|name| last.ident == name));
            arguments
                .filter(|_| known)
                .map(for_type)
                .chain([none(), none()])
                .take(2)
                .collect()
        }
        _ => vec![none(), none()],
    };
    let picked = quote!((&&&&&&&&&&&&__p::Probe::<#ty, _>::new((#(#inner,)*))).pick());
    let held = foreign_arguments(ty)
        .into_iter()
        .filter(|_| !leaves.may_borrow);
    let picked = held.fold(
        picked,
        |picked, held| quote!(#picked.holding((&&__p::Probe::<#held, ()>::new(())).pick_held())),
    );
    match leaves.are_assets {
        true => quote!(#picked.or_use((&&&__p::Probe::<#ty, ()>::new(())).pick_asset())),
        false => picked,
    }
}

fn by_clone(ty: &Type) -> TokenStream {
    quote!((&&__p::Probe::<#ty, ()>::new(())).pick_clone())
}

fn holds_trait_object(ty: &syn::TypePath) -> bool {
    let pointer = ty
        .path
        .segments
        .last()
        .filter(|last| last.ident == "Box" || last.ident == "Arc");
    pointer
        .is_some_and(|pointer| matches!(type_arguments(pointer).next(), Some(Type::TraitObject(_))))
}

const CONTAINERS: [&str; 13] = [
    "Tracked",
    "Option",
    "Result",
    "Box",
    "Arc",
    "Vec",
    "VecDeque",
    "LinkedList",
    "BinaryHeap",
    "HashSet",
    "BTreeSet",
    "HashMap",
    "BTreeMap",
];

fn type_arguments(segment: &PathSegment) -> impl Iterator<Item = &Type> {
    let arguments = match &segment.arguments {
        PathArguments::AngleBracketed(list) => Some(&list.args),
        _ => None,
    };
    arguments
        .into_iter()
        .flatten()
        .filter_map(|argument| match argument {
            GenericArgument::Type(ty) => Some(ty),
            _ => None,
        })
}

pub fn refuse_shared_state(ty: &Type) -> Result<()> {
    let mut search = SharedState {
        shared: false,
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

struct SharedState {
    shared: bool,
    found: bool,
}

impl SharedState {
    fn within(&mut self, is_pointer: bool, visit: impl FnOnce(&mut Self)) {
        let outer = self.shared;
        self.shared |= is_pointer;
        visit(self);
        self.shared = outer;
    }
}

impl<'ast> Visit<'ast> for SharedState {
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
        self.found |=
            self.shared && (is_atomic || is_cell && type_arguments(segment).next().is_some());
        self.within(matches!(&*name, "Arc" | "Rc" | "Weak"), |this| {
            visit::visit_path_segment(this, segment)
        });
    }

    fn visit_type_reference(&mut self, reference: &'ast syn::TypeReference) {
        self.within(true, |this| visit::visit_type_reference(this, reference));
    }

    fn visit_type_fn_ptr(&mut self, _: &'ast syn::TypeFnPtr) {}

    fn visit_type_trait_object(&mut self, _: &'ast syn::TypeTraitObject) {}
}
