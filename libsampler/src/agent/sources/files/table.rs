//! The functions that are wrapped. Adding one means adding its name.

use super::stdio;
use super::wrappers::{self, Shape};
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::{Caller, Object, Observer, common_functions};
use crate::shared::FileOperation::{Close, Open, Read, Stat, Sync, Write};
use Shape::*;

const READ: Observer<Shape> = wrappers::on_read;
const WRITE: Observer<Shape> = wrappers::on_write;
const OTHER: Observer<Shape> = wrappers::other;

common_functions! {
    (Observer<Shape>, Shape):
    b"read" | b"pread" | b"pread64" | b"__read_chk" | b"__pread_chk" | b"__pread64_chk" => (READ, Transfer(Read));
    b"write" | b"pwrite" | b"pwrite64" => (WRITE, Transfer(Write));
    b"readv" | b"preadv" | b"preadv64" | b"preadv2" | b"preadv64v2" => (OTHER, Transfer(Read));
    b"writev" | b"pwritev" | b"pwritev64" | b"pwritev2" | b"pwritev64v2" => (OTHER, Transfer(Write));
    b"sendfile" | b"sendfile64" => (OTHER, Copy { from: 1, to: 0 });
    b"copy_file_range" => (OTHER, Copy { from: 0, to: 2 });
    b"aio_return" | b"aio_return64" => (OTHER, Completes);
    b"open" | b"open64" | b"__open_2" | b"__open64_2" | b"creat" | b"creat64" => (OTHER, Path(Open, 0));
    b"mkstemp" | b"mkstemp64" | b"mkostemp" | b"mkostemp64" => (OTHER, Path(Open, 0));
    b"openat" | b"openat64" | b"__openat_2" | b"__openat64_2" => (OTHER, PathAt(Open, 0));
    b"fopen" | b"fopen64" => (OTHER, OpensStream);
    b"freopen" | b"freopen64" => (OTHER, ReopensStream);
    b"fclose" => (stdio::on_fclose as Observer<Shape>, ClosesStream);
    b"opendir" => (OTHER, OpensFolder);
    b"stat" | b"stat64" | b"lstat" | b"lstat64" | b"access" => (OTHER, Path(Stat, 0));
    b"__xstat" | b"__xstat64" | b"__lxstat" | b"__lxstat64" => (OTHER, Path(Stat, 1));
    b"fstatat" | b"fstatat64" | b"statx" | b"faccessat" => (OTHER, PathAt(Stat, 0));
    b"__fxstatat" | b"__fxstatat64" => (OTHER, PathAt(Stat, 1));
    b"fstat" | b"fstat64" => (OTHER, Descriptor(Stat, 0));
    b"__fxstat" | b"__fxstat64" => (OTHER, Descriptor(Stat, 1));
    b"fsync" | b"fdatasync" | b"sync_file_range" | b"syncfs" => (OTHER, Descriptor(Sync, 0));
    b"close" => (OTHER, Descriptor(Close, 0));
    b"dup2" | b"dup3" => (OTHER, Replaces);
    b"closedir" => (OTHER, ClosesFolder);
    b"close_range" | b"closefrom" | b"pclose" | b"login_tty" => (OTHER, ClosesAny);
}

/// Redirects a new object's calls.
pub fn adopt(image: Image, object: Object) {
    let Some(caller) = Caller::of(image, object) else { return };
    for import in object.imports().filter(|import| !import.is_mangled()) {
        if let Some(((observer, shape), common)) = common_function(import.name().to_bytes()) {
            caller.redirect_common((&import, common), Object::stands_for_libc, observer, shape);
        }
    }
}
