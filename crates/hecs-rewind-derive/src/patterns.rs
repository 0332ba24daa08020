//! The `match` expressions that the generated methods are made of.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::model::{Field, Model, Variant};
use crate::strategy;

/// One call for each field, which is given the field's strategy and its bindings in the two patterns.
pub fn calls<'m, 'a: 'm>(
    fields: impl Iterator<Item = &'m Field<'a>>,
    call: impl Fn(&Field<'_>, TokenStream, &dyn ToTokens, &dyn ToTokens) -> TokenStream,
) -> Vec<TokenStream> {
    fields
        .map(|field| {
            call(
                field,
                strategy::for_field(field),
                &field.binding("a"),
                &field.binding("b"),
            )
        })
        .collect()
}

/// Matches `subject`, binding its fields.
pub fn one(
    model: &Model<'_>,
    subject: TokenStream,
    body: impl Fn(usize, &Variant<'_>) -> TokenStream,
) -> TokenStream {
    let arms = model.variants.iter().enumerate().map(|(number, variant)| {
        let (pattern, body) = (variant.pattern(quote!(Self), "a"), body(number, variant));
        quote!(#pattern => { #body })
    });
    quote!(match #subject { #(#arms)* _ => __p::core::unreachable!() })
}

/// Matches `subject` and `__other`, binding the fields of both where their variants agree.
pub fn both(
    model: &Model<'_>,
    subject: TokenStream,
    otherwise: TokenStream,
    body: impl Fn(&Variant<'_>) -> TokenStream,
) -> TokenStream {
    let arms = model.variants.iter().map(|variant| {
        let (a, b, body) = (
            variant.pattern(quote!(Self), "a"),
            variant.pattern(quote!(Self), "b"),
            body(variant),
        );
        quote!((#a, #b) => { #body })
    });
    quote!(match (#subject, __other) { #(#arms)* (__this, _) => #otherwise })
}
