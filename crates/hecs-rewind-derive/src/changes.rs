//! Writes the methods by which history is recorded, applied and measured.
//!
//! `write_change` and `apply_change` must visit the same places in the same order, and so must `write_whole` and
//! `read_whole`. The `rewind::change` module of `hecs-rewind` lists the places.

use proc_macro2::TokenStream;
use quote::quote;

use crate::model::{Field, Mode, Model};
use crate::patterns::{match_both, match_one, per_field};
use crate::saved;
use crate::syntax::probe;

/// The bodies of the four methods that write and apply changes.
struct Bodies {
    write_change: TokenStream,
    apply_change: TokenStream,
    write_whole: TokenStream,
    read_whole: TokenStream,
}

/// The game's own measure of a field that is state. Such a field is stored as clones.
fn given_size<'f>(field: &'f Field<'_>) -> Option<&'f syn::Expr> {
    field.size.as_ref().filter(|_| field.mode != Mode::Keep)
}

/// Whether the field is read back as a clone, and not through a strategy.
fn is_cloned(field: &Field<'_>) -> bool {
    field.mode == Mode::Keep || field.size.is_some()
}

/// Only a type that has several variants can become another one.
fn has_variants(model: &Model<'_>) -> bool {
    model.variants.len() > 1
}

/// The methods for a type whose fields have strategies.
pub fn by_field(model: &Model<'_>) -> TokenStream {
    let write_change = write_change(model);
    let apply_change = apply_change(model);
    let write_whole = write_whole(model);
    let read_whole = read_whole(model);
    // A type with a `Drop` impl of its own is only ever cloned. Only the compiler knows whether it has one, so each
    // method asks first, and goes through the fields if the answer is no.
    let probe = probe(&quote!(Self));
    let by_drop = quote!(#probe.pick_drop());
    let changes = methods(Bodies {
        write_change: quote!(if !#by_drop.write_change(__recorded, __other, __out) { #write_change }),
        apply_change: quote!(if !#by_drop.apply_change(__value, __input) { #apply_change }),
        write_whole: quote!(if !#by_drop.write_whole(__value, __out) { #write_whole }),
        read_whole: quote! {
            match #by_drop.read_whole(__input) {
                __p::core::option::Option::Some(__value) => __value,
                __p::core::option::Option::None => #read_whole,
            }
        },
    });
    let heap_bytes = heap_bytes(model);
    let contents = list_contents(model);
    quote! {
        #changes
        #[inline]
        fn heap_bytes(&self) -> usize { #heap_bytes }
        #[inline]
        fn list_contents(__out: &mut __p::Contents) {
            if __out.is_new(__p::core::any::type_name::<Self>()) { #(#contents)* }
        }
    }
}

/// The methods for a generic plain type, whose fields are only known to be bytes.
pub fn as_bytes() -> TokenStream {
    let via = quote!(<__p::ByBits as __p::Via<Self>>);
    methods(Bodies {
        write_change: quote!(#via::write_change(__recorded, __other, __out)),
        apply_change: quote!(#via::apply_change(__value, __input)),
        write_whole: quote!(#via::write_whole(__value, __out)),
        read_whole: quote!(#via::read_whole(__input)),
    })
}

/// Gives the bodies their signatures.
fn methods(bodies: Bodies) -> TokenStream {
    let Bodies {
        write_change,
        apply_change,
        write_whole,
        read_whole,
    } = bodies;
    quote! {
        #[inline]
        fn write_change(__recorded: &mut Self, __other: &Self, __out: &mut __p::ChangeWriter) where Self: 'static {
            #write_change
        }
        #[inline]
        fn apply_change(__value: &mut Self, __input: &mut __p::ChangeReader<'_>) where Self: 'static {
            #apply_change
        }
        fn write_whole(__value: &Self, __out: &mut __p::ValueWriter) where Self: 'static { #write_whole }
        fn read_whole(__input: &mut __p::ValueReader<'_>) -> Self where Self: 'static { #read_whole }
    }
}

fn write_change(model: &Model<'_>) -> TokenStream {
    let replace = quote!(__out.replace(
        __this,
        __other,
        <Self as ::hecs_rewind::Rewind>::write_whole,
        <Self as ::hecs_rewind::Rewind>::read_whole
    ));
    match_both(model, quote!(__recorded), replace, |variant| {
        // An enum's first place is for a change of variant, and stays empty here.
        let stays = has_variants(model).then(|| quote!(__out.not_replaced();));
        let fields = per_field(variant.fields.iter(), |field, via, a, b| {
            match given_size(field) {
                Some(size) => quote!(__out.clones_unless(#via.same(#a, #b), #a, #b, #size);),
                None => quote!(#via.write_change(#a, #b, __out);),
            }
        });
        quote!(#stays #(#fields)*)
    })
}

fn apply_change(model: &Model<'_>) -> TokenStream {
    let replace = has_variants(model).then(|| {
        quote! {
            if let __p::core::option::Option::Some(mut __side) = __input.side() {
                *__value = <Self as ::hecs_rewind::Rewind>::read_whole(&mut __side);
                return;
            }
        }
    });
    let fields = match_one(model, quote!(__value), |_, variant| {
        let fields = per_field(variant.fields.iter(), |field, via, a, _| {
            if is_cloned(field) {
                quote!(__input.clones(#a);)
            } else {
                quote!(#via.apply_change(#a, __input);)
            }
        });
        quote!(#(#fields)*)
    });
    quote!(#replace #fields)
}

fn write_whole(model: &Model<'_>) -> TokenStream {
    match_one(model, quote!(__value), |number, variant| {
        let tag = has_variants(model).then(|| quote!(__out.count(#number);));
        let fields = per_field(variant.fields.iter(), |field, via, a, _| {
            match given_size(field) {
                Some(size) => quote!(__out.clone_of(#a, #size);),
                None => quote!(#via.write_whole(#a, __out);),
            }
        });
        quote!(#tag #(#fields)*)
    })
}

fn read_whole(model: &Model<'_>) -> TokenStream {
    let arms = model.variants.iter().enumerate().map(|(number, variant)| {
        let fields = per_field(variant.fields.iter(), |field, via, _, _| {
            let member = &field.member;
            if is_cloned(field) {
                quote!(#member: __input.cloned())
            } else {
                quote!(#member: #via.read_whole(__input))
            }
        });
        // The fields of a struct expression are evaluated as they are listed, which is the order they were written in.
        let path = variant.path(quote!(Self));
        quote!(#number => #path { #(#fields),* },)
    });
    let number = if has_variants(model) {
        quote!(__input.count())
    } else {
        quote!(0_usize)
    };
    quote!(match #number { #(#arms)* _ => __p::core::unreachable!() })
}

fn heap_bytes(model: &Model<'_>) -> TokenStream {
    match_one(model, quote!(self), |_, variant| {
        let fields = per_field(variant.fields.iter(), |field, via, a, _| {
            let ty = field.ty;
            match given_size(field) {
                // `identity` gives the game's expression its type, so that a closure needs no annotations.
                Some(size) => quote!(__p::core::convert::identity::<fn(&#ty) -> usize>(#size)(#a)),
                None => quote!(#via.heap_bytes(#a)),
            }
        });
        quote!(0 #(+ #fields)*)
    })
}

/// The statements of `list_contents`, for the fields of all variants.
fn list_contents(model: &Model<'_>) -> Vec<TokenStream> {
    per_field(model.fields(), |field, via, _, _| {
        if field.mode == Mode::Keep && saved::is_never_saved(model, field) {
            let name = saved::full_name(model, field);
            return quote!(__out.unsaved_field::<Self>(#name); #via.list_contents(__out););
        }
        let asset = field.adapter.is_asset().then(|| quote!(__out.asset();));
        match given_size(field) {
            Some(_) => quote!(#asset __out.cloned_whole(|__out| #via.list_contents(__out));),
            None => quote!(#asset #via.list_contents(__out);),
        }
    })
}
