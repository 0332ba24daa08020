//! Small helpers for reading types and writing tokens, which several modules use.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{GenericArgument, PathArguments, PathSegment, Type};

/// The receiver for a `pick_…` method that has two tiers: one for a type that has some trait, and one for any other.
pub fn probe(ty: &dyn ToTokens) -> TokenStream {
    quote!((&&__p::Probe::<#ty, ()>::new(())))
}

/// The types between a segment's angle brackets, without its lifetimes and what is plainly a constant.
pub fn type_arguments(segment: &PathSegment) -> impl Iterator<Item = &Type> {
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
