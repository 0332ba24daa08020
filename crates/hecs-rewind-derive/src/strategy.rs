//! Chooses each field's *strategy*: how it is compared, stored and searched.
//!
//! A macro sees only the spelling of a type. So this writes expressions by which the compiler makes the choice, as only
//! it knows which traits a type has. The `rewind::probe` module of `hecs-rewind` is the other half, and explains the
//! rows of `&`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{PathSegment, Type, TypePath};

use crate::adapter;
use crate::model::{Field, Mode, Model};
use crate::syntax::{probe, type_arguments};

/// The containers that the library can treat through the strategies of their type arguments.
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

/// What is known of a field, and holds for each type within its type.
#[derive(Clone, Copy)]
struct FieldFacts {
    /// Whether it is saved as a key. Its innermost types then need no trait but `Clone`.
    is_asset: bool,
    /// See [`Model::may_borrow`].
    may_borrow: bool,
}

/// An expression that has the methods of `Rewind`, for values of this field's type. A kept field has only those of
/// `Kept`.
pub fn for_field(field: &Field<'_>) -> TokenStream {
    let name = field.strategy_name();
    quote!(Self::#name())
}

/// The function that [`for_field`] calls. The compiler's choice takes time, so it is made once for each field.
pub fn function(model: &Model<'_>, field: &Field<'_>) -> TokenStream {
    let strategy = match field.mode {
        Mode::Keep => return function_for_kept(model, field),
        Mode::Serde => quote!(__p::BySerde),
        Mode::Clone => cloned(model, field),
        Mode::Auto => automatic(model, field),
    };
    let name = field.strategy_name();
    let ty = field.ty;
    // With the field's span throughout, a field that has no strategy gives one error.
    let strategy = quote_spanned!(ty.span()=> { #strategy });
    let calls = quote_spanned!(ty.span()=> __p::field::<#ty, _>(#strategy));
    quote_spanned! {ty.span()=>
        #[inline]
        fn #name() -> impl __Calls<#ty> { #calls }
    }
}

fn function_for_kept(model: &Model<'_>, field: &Field<'_>) -> TokenStream {
    let name = field.strategy_name();
    let ty = field.ty;
    let size = field.size.iter();
    // `&str` is `Rewind` only if it is static. So a type that may borrow starts below the tier that asks for `Rewind`.
    let tiers = if model.may_borrow() {
        quote!(&&)
    } else {
        quote!(&&&&)
    };
    quote! {
        #[inline]
        fn #name() -> __p::Kept<#ty> { (#tiers __p::Probe::<#ty, ()>::new(())).pick_kept() #(.sized(#size))* }
    }
}

/// The best strategy that the field's type allows, or else its serde adapter.
fn automatic(model: &Model<'_>, field: &Field<'_>) -> TokenStream {
    let facts = FieldFacts {
        is_asset: field.adapter.is_asset(),
        may_borrow: model.may_borrow(),
    };
    let own = for_type(field.ty, facts);
    match adapter::strategy(model, field) {
        Some(adapter) => quote!(#own.or_adapt(#adapter)),
        None => own,
    }
}

/// The strategy for `#[rewind(clone)]`: the field is stored as clones, and looked into as far as it can be.
fn cloned(model: &Model<'_>, field: &Field<'_>) -> TokenStream {
    let recording = by_clone(field.ty);
    // Looking into it could pick a trait that its lifetimes do not allow.
    if model.may_borrow() {
        return recording;
    }
    let inspecting = automatic(model, field);
    quote!(__p::Cloned(#recording, #inspecting.or_use(__p::ByClone)))
}

/// The expression that picks a type's strategy. It is given the strategies of the type's arguments, which is how a `Vec`
/// of a foreign type gets by without an impl of its own.
fn for_type(ty: &Type, facts: FieldFacts) -> TokenStream {
    let none = || quote!(());
    let for_type = |ty| for_type(ty, facts);
    // A tuple has a strategy for each member. Any other type has two, with `()` for each argument that it lacks.
    let inner: Vec<TokenStream> = match ty {
        Type::Paren(inner) => return for_type(&inner.elem),
        Type::Group(inner) => return for_type(&inner.elem),
        // In `Box<[T]>` and `Arc<[T]>` the pointer is the container, and takes the strategy of `T`.
        Type::Slice(slice) => return for_type(&slice.elem),
        Type::FnPtr(_) => return quote!(__p::ByEquality),
        Type::Path(path) if holds_trait_object(path) => {
            let recording = by_clone(ty);
            let probe = probe(ty);
            return quote!(__p::Cloned(#recording, #probe.pick_serde()));
        }
        Type::Tuple(tuple) => tuple.elems.iter().map(for_type).collect(),
        Type::Array(array) => vec![for_type(&array.elem), none()],
        Type::Path(path) => {
            // A bare `N` may be a constant, which only looks like a type. No container that we know takes one.
            let container = path
                .path
                .segments
                .last()
                .filter(|last| is_known_container(last));
            let arguments = container.into_iter().flat_map(type_arguments);
            // A third argument is a map's hasher, which needs no strategy.
            arguments
                .map(for_type)
                .chain([none(), none()])
                .take(2)
                .collect()
        }
        _ => vec![none(), none()],
    };

    let mut picked = quote!((&&&&&&&&&&&&__p::Probe::<#ty, _>::new((#(#inner,)*))).pick());
    if !facts.may_borrow {
        for argument in foreign_arguments(ty) {
            let probe = probe(argument);
            picked = quote!(#picked.holding(#probe.pick_held()));
        }
    }
    if facts.is_asset {
        picked = quote!(#picked.or_use((&&&__p::Probe::<#ty, ()>::new(())).pick_asset()));
    }
    picked
}

/// The strategy that compares an `Arc` by address, and takes anything else to have changed.
fn by_clone(ty: &Type) -> TokenStream {
    let probe = probe(ty);
    quote!(#probe.pick_clone())
}

/// The types that a foreign container such as `IndexMap` may hold.
fn foreign_arguments(ty: &Type) -> Vec<&Type> {
    let Type::Path(path) = ty else {
        return Vec::new();
    };
    let foreign = path
        .path
        .segments
        .last()
        .filter(|last| !is_known_container(last));
    let arguments = foreign.into_iter().flat_map(type_arguments);
    arguments
        .filter(|argument| may_hold_derived_type(argument))
        .collect()
}

/// Whether a generic argument is surely a type, and may be or hold one that derives `Rewind`. A name all in capitals
/// may be a constant, and one in lower case is a primitive.
fn may_hold_derived_type(argument: &Type) -> bool {
    match argument {
        Type::Path(path) => path.path.segments.last().is_some_and(|last| {
            let name = last.ident.to_string();
            name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase)
        }),
        Type::Array(_) | Type::Tuple(_) => true,
        _ => false,
    }
}

fn is_known_container(segment: &PathSegment) -> bool {
    CONTAINERS.iter().any(|name| segment.ident == name)
}

/// Whether it is a `Box<dyn …>` or an `Arc<dyn …>`.
fn holds_trait_object(ty: &TypePath) -> bool {
    let pointer = ty
        .path
        .segments
        .last()
        .filter(|last| last.ident == "Box" || last.ident == "Arc");
    pointer
        .is_some_and(|pointer| matches!(type_arguments(pointer).next(), Some(Type::TraitObject(_))))
}
