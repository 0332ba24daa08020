//! `#[derive(Rewind)]`. Use it through `hecs-rewind`, whose `Rewind` trait documents it.

// `model` reads and checks the deriving type, with `serde_options` and `shared_state`. `expand` then puts the impl
// together from what `state`, `changes`, `saved`, `strategy`, `adapter` and `bounds` write. The crate only turns tokens
// into tokens: it runs none of the game's code and does no I/O.
//
// The output reaches the library as `__p`, which is `hecs_rewind::__private`. The names that it brings into the game's
// scope start with `__`, to stay clear of the game's own.

#![forbid(unsafe_code)]

mod adapter;
mod bounds;
mod changes;
mod expand;
mod model;
mod patterns;
mod saved;
mod serde_options;
mod shared_state;
mod state;
mod strategy;
mod syntax;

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
