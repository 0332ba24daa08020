//! `#[derive(Rewind)]`. Use it through `hecs-rewind`, whose `Rewind` trait documents it.

#![forbid(unsafe_code)]

mod adapter;
mod bounds;
mod changes;
mod expand;
mod model;
mod patterns;
mod saved;
mod strategy;

use proc_macro::TokenStream;

/// Implements `Rewind` for a struct or an enum. The trait lists the rules and the `#[rewind(…)]` attributes.
#[proc_macro_derive(Rewind, attributes(rewind, serde))]
pub fn derive_rewind(input: TokenStream) -> TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    model::Model::parse(&input)
        .map_or_else(syn::Error::into_compile_error, |model| {
            expand::expand(&model)
        })
        .into()
}
