//! The form in which a type is saved.
//!
//! That is the type itself, unless it has a kept field that serde was told nothing about. Such a type gets a mirror
//! without its kept fields, because serde cannot build a value with a field missing.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Fields, Member};

use crate::model::{Field, Mode, Model, Variant, serde_attrs, serde_mentions};
use crate::patterns::{both, calls};

const CUSTOM_FORM: [&str; 4] = ["with", "serialize_with", "deserialize_with", "skip"];

fn has_mirror(model: &Model<'_>) -> bool {
    let mut kept = model.fields().filter(|field| field.mode == Mode::Keep);
    let has_own_form = serde_mentions(&model.input.attrs, &["from", "try_from", "into", "default"]);
    !has_own_form && kept.any(|field| serde_attrs(field.attrs).next().is_none())
}

/// As a report names it.
pub fn full_name(model: &Model<'_>, field: &Field<'_>) -> String {
    format!("{}.{}", model.input.ident, field.name())
}

/// For a kept field. Nothing shows whether a conversion saves it, and it is safer to think not.
pub fn is_never_saved(model: &Model<'_>, field: &Field<'_>) -> bool {
    field.is_skipped_by_serde() || serde_mentions(&model.input.attrs, &["from", "try_from"])
}

/// The body of the method that gives a loaded value the kept fields that no save holds.
pub fn fill_kept(model: &Model<'_>) -> TokenStream {
    let has_mirror = has_mirror(model);
    let other_variant =
        quote!(__out.without_base(__this, <Self as ::hecs_rewind::Rewind>::fill_kept));
    both(model, quote!(__value), other_variant, |variant| {
        let fields = calls(variant.fields.iter(), |field, via, a, b| {
            let name = full_name(model, field);
            let fill = quote!(__out.fill(#name, #a, #b););
            match field.mode {
                Mode::Keep if is_never_saved(model, field) => fill,
                // Within another type it is saved by its own serde impls, kept fields and all.
                Mode::Keep if has_mirror => quote!(if __out.is_whole_value::<Self>() { #fill }),
                Mode::Keep => TokenStream::new(),
                _ => quote!(#via.fill_kept(#a, #b, __out);),
            }
        });
        quote!(#(#fields)*)
    })
}

/// The mirror's definition, if there is one, and the impl's items for saving.
pub fn expand(model: &Model<'_>) -> (TokenStream, TokenStream) {
    if !has_mirror(model) {
        return (TokenStream::new(), quote!(__p::saved_as_itself!();));
    }
    let (_, type_generics, _) = model.input.generics.split_for_impl();
    let to_saved = model.variants.iter().map(to_saved);
    let from_saved = model.variants.iter().map(from_saved);
    let items = quote! {
        const NEEDS_BASE: bool = true;
        type Saved = __Saved #type_generics;

        fn with_saved<__R>(&self, __use: impl __p::core::ops::FnOnce(&Self::Saved) -> __R) -> __R {
            __use(&match self { #(#to_saved,)* })
        }

        fn from_saved(__saved: Self::Saved, __base: __p::core::option::Option<&Self>) -> __p::core::option::Option<Self> {
            __p::core::option::Option::Some(match __saved { #(#from_saved,)* })
        }
    };
    (mirror(model), items)
}

fn mirror(model: &Model<'_>) -> TokenStream {
    let input = model.input;
    // The bounds name every field, so that a type which is never saved may hold fields that serde cannot write.
    let written = model
        .fields()
        .filter(|field| field.mode != Mode::Keep && !serde_mentions(field.attrs, &CUSTOM_FORM));
    let types: Vec<_> = written.map(|field| field.ty).collect();
    let serialize = quote!(#(for<'__any> #types: __p::serde::Serialize),*).to_string();
    let deserialize = quote!(#(for<'__any> #types: __p::serde::Deserialize<'__any>),*).to_string();
    let bound = (!serde_mentions(&input.attrs, &["bound"]))
        .then(|| quote!(#[serde(bound(serialize = #serialize, deserialize = #deserialize))]));
    let serde =
        (!serde_mentions(&input.attrs, &["crate"])).then(|| quote!(#[serde(crate = "__p::serde")]));
    let attrs = serde_attrs(&input.attrs);
    let (vis, generics, where_clause) = (&input.vis, &input.generics, &input.generics.where_clause);
    let definition = match &model.variants[..] {
        [only] if only.source.is_none() => {
            let fields = mirror_fields(only);
            match only.shape {
                Fields::Named(_) => quote!(struct __Saved #generics #where_clause #fields),
                _ => quote!(struct __Saved #generics #fields #where_clause;),
            }
        }
        variants => {
            let variants = variants.iter().filter_map(|variant| {
                let source = variant.source?;
                let (attrs, name, fields) = (
                    serde_attrs(&source.attrs),
                    &source.ident,
                    mirror_fields(variant),
                );
                Some(quote!(#(#attrs)* #name #fields))
            });
            quote!(enum __Saved #generics #where_clause { #(#variants),* })
        }
    };
    quote! {
        #[derive(__p::serde::Serialize, __p::serde::Deserialize)]
        #serde
        #bound
        #(#attrs)*
        #vis #definition
    }
}

fn mirror_fields(variant: &Variant<'_>) -> TokenStream {
    let fields = variant.fields.iter().map(|field| {
        let name = matches!(field.member, Member::Named(_))
            .then_some(&field.member)
            .into_iter();
        let (attrs, ty) = (serde_attrs(field.attrs), field.ty);
        match field.mode {
            Mode::Keep => quote!(#[serde(skip)] #(#name:)* __p::core::marker::PhantomData<#ty>),
            _ => quote!(#(#attrs)* #(#name:)* #ty),
        }
    });
    match variant.shape {
        Fields::Named(_) => quote!({ #(#fields),* }),
        Fields::Unnamed(_) => quote!((#(#fields),*)),
        Fields::Unit => TokenStream::new(),
    }
}

fn convert(
    variant: &Variant<'_>,
    from: TokenStream,
    to: TokenStream,
    value: impl Fn(&Field<'_>) -> TokenStream,
) -> TokenStream {
    let (pattern, path) = (variant.pattern(from, "a"), variant.path(to));
    let (members, values) = (
        variant.fields.iter().map(|field| &field.member),
        variant.fields.iter().map(value),
    );
    quote!(#pattern => #path { #(#members: #values),* })
}

fn to_saved(variant: &Variant<'_>) -> TokenStream {
    convert(variant, quote!(Self), quote!(__Saved), |field| {
        let value = field.binding("a");
        match field.mode {
            Mode::Keep => quote!(__p::core::marker::PhantomData),
            _ => quote!(__p::core::clone::Clone::clone(#value)),
        }
    })
}

fn from_saved(variant: &Variant<'_>) -> TokenStream {
    convert(variant, quote!(__Saved), quote!(Self), |field| {
        if field.mode != Mode::Keep {
            return field.binding("a").into_token_stream();
        }
        let (base, value, ty) = (
            variant.pattern(quote!(Self), "b"),
            field.binding("b"),
            field.ty,
        );
        quote!(match __base {
            __p::core::option::Option::Some(#base) => __p::core::clone::Clone::clone(#value),
            _ => (&&__p::Probe::<#ty, ()>::new(())).pick_default()?,
        })
    })
}
