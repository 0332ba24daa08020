//! Puts the derive's output together.

use proc_macro2::TokenStream;
use quote::quote;

use crate::model::{Mode, Model};
use crate::saved::SavedForm;
use crate::syntax::probe;
use crate::{adapter, bounds, changes, saved, state, strategy};

/// The impl of `Rewind`, and the items that it needs.
pub fn expand(model: &Model<'_>) -> TokenStream {
    let name = &model.input.ident;
    let generics = bounds::generics(model);
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let SavedForm {
        mirror,
        items: saving,
    } = saved::expand(model);
    let adapters = model
        .fields()
        .filter_map(|field| adapter::definition(model, field));
    let plain = plain(model);

    // A generic plain type is bound only to be `Pod` as a whole, so its fields can have no strategies.
    let is_generic = !model.input.generics.params.is_empty();
    let mut strategies = Vec::new();
    let methods = if model.marked_plain && is_generic {
        [changes::as_bytes(), state::as_bytes()]
    } else {
        strategies.extend(model.fields().map(|field| strategy::function(model, field)));
        [state::by_field(model), changes::by_field(model)]
    };

    // The unnamed constant keeps the imports and the helper types out of the game's module.
    quote! {
        #[allow(unused, unreachable_patterns, private_interfaces, missing_docs, clippy::all, clippy::pedantic)]
        const _: () = {
            use ::hecs_rewind::__private as __p;
            use __p::tiers::*;

            #mirror
            #(#adapters)*

            impl #impl_generics #name #type_generics #where_clause {
                #(#strategies)*
            }

            #[automatically_derived]
            impl #impl_generics ::hecs_rewind::Rewind for #name #type_generics #where_clause {
                #saving
                #(#methods)*

                #[inline]
                fn plain() -> __p::core::option::Option<__p::Plain<Self>> {
                    #plain
                }
            }
        };
    }
}

/// The body of `plain`. A type that is not marked is plain if it is `Pod` and no field has a mode of its own.
fn plain(model: &Model<'_>) -> TokenStream {
    if model.marked_plain {
        quote!(__p::core::option::Option::Some(__p::Plain::marked()))
    } else if model.fields().all(|field| field.mode == Mode::Auto) {
        let probe = probe(&quote!(Self));
        quote!(#probe.pick_plain())
    } else {
        quote!(__p::core::option::Option::None)
    }
}
