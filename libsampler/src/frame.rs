//! One step of a call path, as the agent records it and as profiles store it.

/// Defines a fieldless enum whose position in the list is its code in shared memory and on disk.
/// New variants go at the end.
macro_rules! coded_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident => $text:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[cfg_attr(feature = "format", derive(serde::Serialize, serde::Deserialize))]
        #[repr(u8)]
        pub enum $name { $($(#[$note])* $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            pub fn from_code(code: u64) -> Option<Self> {
                Self::ALL.get(usize::try_from(code).ok()?).copied()
            }

            /// The words that reports use.
            pub fn describe(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }
        }
    };
}
pub(crate) use coded_enum;

coded_enum! {
    /// Why an unwind ended before the outermost frame.
    Partial {
        NoModule => "code outside every library",
        NoRule => "no unwind table",
        UnsupportedRule => "unsupported unwind rule",
        UnreadableStack => "unwind rule points outside the stack",
        BadReturnAddress => "unwind rule gives no return address",
        NoProgress => "unwind rule does not move up the stack",
        TooDeep => "stack deeper than the limit",
        Unloading => "a library was being unloaded",
        UnknownRegister => "unwind rule needs a register that is not known",
        StackCopyEnded => "stack larger than its copy",
        TornFrames => "the interpreter was between two frames",
    }
}

coded_enum! {
    /// A frame that is not code. Profiles hold its words, and readers know it by them.
    Marker {
        /// A root: CPU time that the process used before the agent could start, mostly in the loader.
        StartUp => "before sampling began",
        /// A root: CPU time that the kernel reports and no sample accounts for.
        Unsampled => "not sampled",
        /// Code in no module, such as a JIT's.
        GeneratedCode => "generated code",
        /// A leaf: the tree was full, so its parent is only an ancestor of the sampled code.
        TreeFull => "contexts beyond the limit",
        /// A leaf: the thread was an OpenMP thread with no work.
        OpenMpIdle => "OpenMP idle",
        /// A leaf: the thread was waiting for an OpenMP lock or critical section.
        OpenMpLockWait => "OpenMP lock wait",
        /// Between the path that opened a parallel region and the region's outlined function.
        OpenMpRegion => "OpenMP region",
        /// A root: the program had stopped sampling. The collector removes what it holds.
        Stopped => "sampling stopped",
        /// Leaves: the kind of memory that a page fault touched. The heap is all private memory
        /// without a file. A file is a frame in a module whose role is `MappedFile`.
        HeapMemory => "heap",
        StackMemory => "stack",
        SharedMemory => "shared memory",
        StaticMemory => "static data or code",
        UnknownMemory => "memory of unknown kind",
        /// Between the call that created an OpenMP task and the task's outlined function.
        OpenMpTask => "OpenMP task",
        /// The first instructions of a library that `dlopen` has not yet reported.
        NewLibrary => "library being loaded",
        /// A root: holds counts that are exact for a call site, by whatever path it was reached.
        AnyCaller => "any caller",
        /// A leaf that the analyser adds: the instruction is in a loop that only waits.
        Spinning => "spinning",
        /// A leaf: the thread was blocked until another released Python's global lock.
        GilWait => "waiting for the GIL",
        /// A root: work on a device whose launch was not seen.
        UnknownLaunch => "unknown launch",
        /// Leaves: what a call did to a file.
        FileRead => "read",
        FileWrite => "write",
        FileOpen => "open",
        FileClose => "close",
        FileStat => "stat",
        FileSync => "sync",
    }
}

coded_enum! {
    FrameKind {
        /// A function of an interpreted language, or of generated code.
        Function => "function",
        /// What a call was asked to do: `MPI_Send`.
        Operation => "operation",
        /// Not code. Reports put its name in brackets.
        Marker => "marker",
        /// A root: the frames above its children are unknown, and its name says why.
        Partial => "partial",
        /// A kernel, which may have a mangled name, or a copy on a device.
        Kernel => "kernel",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "format", derive(serde::Serialize, serde::Deserialize))]
pub enum Frame {
    /// `address` is a link-time address in the module. In a caller it lies inside the call
    /// instruction (the return address less one), so it can be symbolized as it is.
    Code {
        module: u16,
        address: u64,
    },
    /// A root: the frames between the thread's start and its child are unknown.
    Partial(Partial),
    Marker(Marker),
    /// In no module. A profile has its name, or else [`Marker::GeneratedCode`].
    Generated {
        address: u64,
    },
}

const ADDRESS_BITS: u32 = 48;
const PARTIAL: u16 = u16::MAX;
const MARKER: u16 = u16::MAX - 1;
const GENERATED: u16 = u16::MAX - 2;

impl Frame {
    /// One word, as shared memory holds it.
    #[inline(always)]
    pub const fn pack(self) -> u64 {
        let (high, low) = match self {
            Self::Code { module, address } => (module, address & ((1 << ADDRESS_BITS) - 1)),
            Self::Partial(reason) => (PARTIAL, reason as u64),
            Self::Marker(marker) => (MARKER, marker as u64),
            Self::Generated { address } => (GENERATED, address & ((1 << ADDRESS_BITS) - 1)),
        };
        (high as u64) << ADDRESS_BITS | low
    }

    #[inline(always)]
    pub fn is_generated(word: u64) -> bool {
        (word >> ADDRESS_BITS) as u16 == GENERATED
    }

    pub fn unpack(word: u64) -> Option<Self> {
        let low = word & ((1 << ADDRESS_BITS) - 1);
        match (word >> ADDRESS_BITS) as u16 {
            PARTIAL => Partial::from_code(low).map(Self::Partial),
            MARKER => Marker::from_code(low).map(Self::Marker),
            GENERATED => Some(Self::Generated { address: low }),
            module => Some(Self::Code { module, address: low }),
        }
    }
}
