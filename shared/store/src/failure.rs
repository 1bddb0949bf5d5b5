//! Turns object_store's errors into erplake's.

use erplake_model::{Error, ErrorKind};

use crate::backend::{changed, gone};

pub(crate) fn failure(error: object_store::Error) -> Error {
    use object_store::Error::*;
    match error {
        NotFound { .. } => gone(),
        Precondition { .. } => changed(),
        PermissionDenied { .. } | Unauthenticated { .. } => Error::new(ErrorKind::Access, error),
        _ => Error::new(ErrorKind::Transient, error),
    }
}
