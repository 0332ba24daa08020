//! The `where` clause of a generic type's impl.

use syn::visit::{self, Visit};
use syn::{Generics, Ident, TypePath, parse_quote};

use crate::model::{Mode, Model};

/// The type's generics, with the bounds that its fields need.
pub fn generics(model: &Model<'_>) -> Generics {
    let mut generics = model.input.generics.clone();
    if generics.params.is_empty() {
        return generics;
    }
    let parameters: Vec<Ident> = generics
        .type_params()
        .map(|parameter| parameter.ident.clone())
        .collect();
    let predicates = &mut generics.make_where_clause().predicates;
    if model.marked_plain {
        predicates.push(parse_quote!(Self: __p::Pod));
        return generics;
    }
    predicates.push(parse_quote!(Self: __p::core::clone::Clone));
    for field in model.fields() {
        let mut uses = ParameterUses {
            parameters: &parameters,
            found: Vec::new(),
        };
        uses.visit_type(field.ty);
        let ty = field.ty;
        match field.mode {
            Mode::Auto => {
                // The bound is on the parameter and not on the field's type, which may be a container of a foreign type.
                for used in &uses.found {
                    predicates.push(parse_quote!(#used: ::hecs_rewind::Rewind));
                }
            }
            // A field that uses no parameter needs no bound.
            _ if uses.found.is_empty() => {}
            Mode::Serde => predicates.push(parse_quote!(__p::BySerde: __p::Via<#ty>)),
            Mode::Keep | Mode::Clone => predicates.push(parse_quote!(#ty: __p::core::clone::Clone)),
        }
    }
    generics
}

/// Finds `T` and `T::Item` in a field's type, wherever a value of them is held. `PhantomData`, function pointers and
/// trait objects hold none.
struct ParameterUses<'a> {
    parameters: &'a [Ident],
    found: Vec<&'a TypePath>,
}

impl<'a> Visit<'a> for ParameterUses<'a> {
    fn visit_type_path(&mut self, ty: &'a TypePath) {
        let segments = &ty.path.segments;
        let found_before = self.found.len();
        if let Some(qself) = &ty.qself {
            // In `<T as Trait>::Item` it is the whole type that is held, and not `T`.
            self.visit_type(&qself.ty);
            if self.found.drain(found_before..).len() > 0 {
                self.found.push(ty);
            }
        } else if segments
            .first()
            .is_some_and(|first| self.parameters.contains(&first.ident))
        {
            self.found.push(ty);
        } else if segments
            .last()
            .is_none_or(|last| last.ident != "PhantomData")
        {
            visit::visit_type_path(self, ty);
        }
    }

    fn visit_type_fn_ptr(&mut self, _: &'a syn::TypeFnPtr) {}

    fn visit_type_trait_object(&mut self, _: &'a syn::TypeTraitObject) {}
}
