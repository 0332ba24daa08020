//! Writes the impl.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;

use crate::model::{Field, Mode, Model, Variant};
use crate::patterns::{both, calls, one};
use crate::{adapter, bounds, changes, saved, strategy};

pub fn expand(model: &Model<'_>) -> TokenStream {
    let name = &model.input.ident;
    let generics = bounds::generics(model);
    let (impl_generics, type_generics, where_clause) = generics.split_for_impl();
    let (mirror, saving) = saved::expand(model);
    let is_generic = !model.input.generics.params.is_empty();
    let (methods, strategies) = if model.marked_plain && is_generic {
        (as_bytes(), Vec::new())
    } else {
        let (state, changes) = (by_field(model), changes::by_field(model));
        (
            quote!(#state #changes),
            model
                .fields()
                .map(|field| strategy::function(model, field))
                .collect(),
        )
    };
    let adapters = model
        .fields()
        .filter_map(|field| adapter::definition(model, field));
    let plain = if model.marked_plain {
        quote!(__p::core::option::Option::Some(__p::Plain::marked()))
    } else if model.fields().all(|field| field.mode == Mode::Auto) {
        quote!((&&__p::Probe::<Self, ()>::new(())).pick_plain())
    } else {
        quote!(__p::core::option::Option::None)
    };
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
                #methods

                #[inline]
                fn plain() -> __p::core::option::Option<__p::Plain<Self>> {
                    #plain
                }
            }
        };
    }
}

/// The fields of a generic plain type are only known to be bytes.
fn as_bytes() -> TokenStream {
    let changes = changes::as_bytes();
    quote! {
        #changes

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

fn by_field(model: &Model<'_>) -> TokenStream {
    let same = both(model, quote!(self), quote!(false), |variant| {
        let fields = calls(variant.state(), |_, via, a, b| quote!(#via.same(#a, #b)));
        quote!(true #(&& #fields)*)
    });
    let each = |method: TokenStream| {
        one(model, quote!(self), |_, variant| {
            let fields = calls(
                variant.state(),
                |_, via, a, _| quote!(#via.#method(#a, __visit);),
            );
            quote!(#(#fields)*)
        })
    };
    let (visit, map) = (each(quote!(visit_entities)), each(quote!(map_entities)));
    let restore = both(
        model,
        quote!(self),
        quote!(*__this = __p::core::clone::Clone::clone(__other)),
        |variant| {
            let fields = calls(
                variant.state(),
                |_, via, a, b| quote!(#via.restore(#a, #b);),
            );
            quote!(#(#fields)*)
        },
    );
    let digest = one(model, quote!(self), |number, variant| {
        let tag = variant.source.map(|_| quote!(__out.variant(#number);));
        let fields = calls(hashed(variant), |field, via, a, _| {
            unless_skipped(field, quote!(#via.digest(#a, __out);))
        });
        quote!(#tag #(#fields)*)
    });
    let differences = both(model, quote!(self), quote!(__out.here()), |variant| {
        let fields = calls(hashed(variant), |field, via, a, b| {
            let name = field.name();
            unless_skipped(
                field,
                quote!(__out.within(#name, |__out| #via.differences(#a, #b, __out));),
            )
        });
        quote!(#(#fields)*)
    });
    let fill_kept = saved::fill_kept(model);
    let layout = layout(model);
    let keeps = if model.fields().any(|field| field.mode == Mode::Keep) {
        quote!(true)
    } else {
        let fields = calls(
            model.fields(),
            |_, via, _, _| quote!(#via.keeps(__depth - 1)),
        );
        quote!(__depth > 0 && (false #(|| #fields)*))
    };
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

/// Describes what decides an rkyv archive's layout: names, order, types, and rkyv's own attributes on fields.
fn layout(model: &Model<'_>) -> TokenStream {
    let variants = model.variants.iter().map(|variant| {
        let name = variant
            .source
            .map(|source| source.ident.unraw().to_string())
            .into_iter();
        let fields = variant.fields.iter().map(|field| {
            let (member, via) = (&field.member, strategy::for_field(field));
            let attrs: Vec<_> = field
                .attrs
                .iter()
                .filter(|attr| attr.path().is_ident("rkyv"))
                .map(|attr| &attr.meta)
                .collect();
            let word = quote!(#member #(#attrs)*).to_string();
            let ty = field.ty;
            match field.mode {
                Mode::Auto => quote!(__out.word(#word); #via.layout(__out);),
                _ if attrs.is_empty() => quote!(__out.opaque::<#ty>();),
                _ => quote!(__out.word(#word);),
            }
        });
        quote!(#(__out.word(concat!("|", #name));)* #(#fields)*)
    });
    quote!(#(#variants)*)
}

/// An asset's handle differs from one process to the next.
fn hashed<'m, 'a>(variant: &'m Variant<'a>) -> impl Iterator<Item = &'m Field<'a>> {
    variant.state().filter(|field| !field.adapter.is_asset())
}

/// What a save leaves out must not count in a checksum, or a load would change it.
fn unless_skipped(field: &Field<'_>, statement: TokenStream) -> TokenStream {
    match field.is_skipped_by_serde() {
        true => quote!(if __out.sees_skipped() { #statement }),
        false => statement,
    }
}
