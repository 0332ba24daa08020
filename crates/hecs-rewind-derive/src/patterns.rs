//! The `match` expressions that the generated methods are made of. A struct is matched like an enum of one variant.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::model::{Field, Model, Side, Variant};
use crate::strategy;

/// Writes some code for each field. `write` is given the field, the expression for its strategy, and the variables
/// that it is bound to in the first and in the second value. Only [`match_both`] binds the second.
pub fn per_field<'m, 'a: 'm>(
    fields: impl Iterator<Item = &'m Field<'a>>,
    write: impl Fn(&Field<'_>, TokenStream, &dyn ToTokens, &dyn ToTokens) -> TokenStream,
) -> Vec<TokenStream> {
    fields
        .map(|field| {
            write(
                field,
                strategy::for_field(field),
                &field.binding(Side::This),
                &field.binding(Side::Other),
            )
        })
        .collect()
}

/// Matches `subject`, binding its fields. `body` is given each variant with its number.
pub fn match_one(
    model: &Model<'_>,
    subject: TokenStream,
    body: impl Fn(usize, &Variant<'_>) -> TokenStream,
) -> TokenStream {
    let arms = model.variants.iter().enumerate().map(|(number, variant)| {
        let pattern = variant.pattern(quote!(Self), Side::This);
        let body = body(number, variant);
        quote!(#pattern => { #body })
    });
    // The last arm is for an enum with no variants: a match on a reference to it must still have an arm.
    quote!(match #subject { #(#arms)* _ => __p::core::unreachable!() })
}

/// Matches `subject` and `__other`, binding the fields of both where their variants agree. Where they do not, the
/// result is `otherwise`, in which the subject is called `__this`.
pub fn match_both(
    model: &Model<'_>,
    subject: TokenStream,
    otherwise: TokenStream,
    body: impl Fn(&Variant<'_>) -> TokenStream,
) -> TokenStream {
    let arms = model.variants.iter().map(|variant| {
        let this = variant.pattern(quote!(Self), Side::This);
        let other = variant.pattern(quote!(Self), Side::Other);
        let body = body(variant);
        quote!((#this, #other) => { #body })
    });
    quote!(match (#subject, __other) { #(#arms)* (__this, _) => #otherwise })
}
