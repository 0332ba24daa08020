//! Writes the methods that compare, restore, search and hash a value's state.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;

use crate::model::{Field, Mode, Model, Variant};
use crate::patterns::{match_both, match_one, per_field};
use crate::{saved, strategy};

/// The methods for a generic plain type, whose fields are only known to be bytes.
pub fn as_bytes() -> TokenStream {
    quote! {
        #[inline]
        fn same(&self, __other: &Self) -> bool {
            <__p::ByBits as __p::Via<Self>>::same(self, __other)
        }

        fn layout(__out: &mut __p::Fingerprint) {
            <__p::ByBits as __p::Via<Self>>::layout(__out)
        }

        fn digest(&self, __out: &mut __p::Digest) {
            <__p::ByBits as __p::Via<Self>>::digest(self, __out)
        }
    }
}

/// The methods for any other type, each of which goes through the fields.
pub fn by_field(model: &Model<'_>) -> TokenStream {
    let layout = layout(model);
    let keeps = keeps(model);
    let same = same(model);
    let visit = entities(model, quote!(visit_entities));
    let map = entities(model, quote!(map_entities));
    let restore = restore(model);
    let digest = digest(model);
    let differences = differences(model);
    let fill_kept = saved::fill_kept(model);
    quote! {
        fn layout(__out: &mut __p::Fingerprint) { __out.derived::<Self>(|__out| { #layout }) }
        #[inline]
        fn keeps(__depth: u8) -> bool { #keeps }
        #[inline]
        fn same(&self, __other: &Self) -> bool { #same }
        #[inline]
        fn visit_entities(&self, __visit: &mut dyn __p::core::ops::FnMut(__p::Entity)) { #visit }
        #[inline]
        fn map_entities(&mut self, __visit: &mut dyn __p::core::ops::FnMut(__p::Entity) -> __p::Entity) { #map }
        #[inline]
        fn restore(&mut self, __other: &Self) { #restore }
        #[inline]
        fn digest(&self, __out: &mut __p::Digest) { #digest }
        fn differences(&self, __other: &Self, __out: &mut __p::Differences) { #differences }
        fn fill_kept(__value: &mut Self, __other: &Self, __out: &mut __p::Blanks) { #fill_kept }
    }
}

fn keeps(model: &Model<'_>) -> TokenStream {
    if model.fields().any(|field| field.mode == Mode::Keep) {
        return quote!(true);
    }
    let fields = per_field(
        model.fields(),
        |_, via, _, _| quote!(#via.keeps(__depth - 1)),
    );
    quote!(__depth > 0 && (false #(|| #fields)*))
}

fn same(model: &Model<'_>) -> TokenStream {
    match_both(model, quote!(self), quote!(false), |variant| {
        let fields = per_field(variant.state(), |_, via, a, b| quote!(#via.same(#a, #b)));
        quote!(true #(&& #fields)*)
    })
}

/// The body of `visit_entities` or `map_entities`, whichever `method` names.
fn entities(model: &Model<'_>, method: TokenStream) -> TokenStream {
    match_one(model, quote!(self), |_, variant| {
        let fields = per_field(
            variant.state(),
            |_, via, a, _| quote!(#via.#method(#a, __visit);),
        );
        quote!(#(#fields)*)
    })
}

fn restore(model: &Model<'_>) -> TokenStream {
    // Another variant has no live kept fields to leave alone, so it takes the recorded ones.
    let other_variant = quote!(*__this = __p::core::clone::Clone::clone(__other));
    match_both(model, quote!(self), other_variant, |variant| {
        let fields = per_field(
            variant.state(),
            |_, via, a, b| quote!(#via.restore(#a, #b);),
        );
        quote!(#(#fields)*)
    })
}

fn digest(model: &Model<'_>) -> TokenStream {
    match_one(model, quote!(self), |number, variant| {
        let tag = variant.source.map(|_| quote!(__out.variant(#number);));
        let fields = per_field(hashed(variant), |field, via, a, _| {
            unless_skipped(field, quote!(#via.digest(#a, __out);))
        });
        quote!(#tag #(#fields)*)
    })
}

fn differences(model: &Model<'_>) -> TokenStream {
    match_both(model, quote!(self), quote!(__out.here()), |variant| {
        let fields = per_field(hashed(variant), |field, via, a, b| {
            let name = field.name();
            unless_skipped(
                field,
                quote!(__out.within(#name, |__out| #via.differences(#a, #b, __out));),
            )
        });
        quote!(#(#fields)*)
    })
}

/// Describes what decides an rkyv archive's layout: names, order, types, and rkyv's own attributes on fields.
fn layout(model: &Model<'_>) -> TokenStream {
    let variants = model.variants.iter().map(|variant| {
        let name = variant
            .source
            .map(|source| source.ident.unraw().to_string())
            .into_iter();
        let fields = variant.fields.iter().map(|field| {
            let member = &field.member;
            let via = strategy::for_field(field);
            let rkyv_attrs: Vec<_> = field
                .attrs
                .iter()
                .filter(|attr| attr.path().is_ident("rkyv"))
                .map(|attr| &attr.meta)
                .collect();
            let word = quote!(#member #(#rkyv_attrs)*).to_string();
            let ty = field.ty;
            match field.mode {
                Mode::Auto => quote!(__out.word(#word); #via.layout(__out);),
                // The structure of a kept, cloned or serde field is not looked into. Only an rkyv attribute can stand
                // for it.
                _ if rkyv_attrs.is_empty() => quote!(__out.opaque::<#ty>();),
                _ => quote!(__out.word(#word);),
            }
        });
        quote!(#(__out.word(concat!("|", #name));)* #(#fields)*)
    });
    quote!(#(#variants)*)
}

/// The fields that go into a digest. An asset does not, since its handle differs from one process to the next.
fn hashed<'m, 'a>(variant: &'m Variant<'a>) -> impl Iterator<Item = &'m Field<'a>> {
    variant.state().filter(|field| !field.adapter.is_asset())
}

/// Guards the statement for a field that serde skips. What a save leaves out must not count in a checksum, or a load
/// would change it.
fn unless_skipped(field: &Field<'_>, statement: TokenStream) -> TokenStream {
    if field.is_skipped_by_serde() {
        quote!(if __out.sees_skipped() { #statement })
    } else {
        statement
    }
}
