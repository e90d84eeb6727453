/* Prints one interpreter's row for scripts/python-layouts. */
#define Py_BUILD_CORE
#include <Python.h>
#include <stddef.h>
#include <frameobject.h>
#include <pycore_interp.h>
#include <pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <pycore_frame.h>
#endif

#define VALUE(name, value) printf("        %s: %zu,\n", #name, (size_t)(value))
#define FIELD(name, type, field) VALUE(name, offsetof(type, field))
#define BIT(name, field) do { \
        PyASCIIObject text = {0}; \
        text.state.field = 1; \
        VALUE(name, __builtin_ctz(*(volatile unsigned *)&text.state)); \
    } while (0)

int main(void) {
    printf("    Layout {\n");
    VALUE(minor, PY_MINOR_VERSION);
#ifdef Py_GIL_DISABLED
    printf("        is_free_threaded: true,\n");
#endif
    FIELD(object_type, PyObject, ob_type);
    FIELD(object_size, PyVarObject, ob_size);
    FIELD(type_basic_size, PyTypeObject, tp_basicsize);
    FIELD(type_destructor, PyTypeObject, tp_dealloc);
    FIELD(thread_interpreter, PyThreadState, interp);
    FIELD(thread_id, PyThreadState, thread_id);
#if PY_MINOR_VERSION <= 10
    FIELD(thread_frame, PyThreadState, frame);
    FIELD(frame_caller, PyFrameObject, f_back);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_position, PyFrameObject, f_lasti);
#if PY_MINOR_VERSION == 9
    FIELD(frame_generator, PyFrameObject, f_gen);
#endif
    FIELD(code_name, PyCodeObject, co_name);
    VALUE(code_basic_size, sizeof(PyCodeObject));
#else
    FIELD(thread_chunk, PyThreadState, datastack_chunk);
    FIELD(thread_chunk_used, PyThreadState, datastack_top);
    FIELD(thread_chunk_end, PyThreadState, datastack_limit);
    _Static_assert(offsetof(_PyStackChunk, previous) == 0, "a chunk starts with its link");
    FIELD(chunk_size, _PyStackChunk, size);
    FIELD(frame_caller, _PyInterpreterFrame, previous);
    FIELD(code_name, PyCodeObject, co_qualname);
    FIELD(code_basic_size, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 10
    FIELD(thread_cframe, PyThreadState, cframe);
    FIELD(cframe_caller, CFrame, previous);
#elif PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    FIELD(thread_cframe, PyThreadState, cframe);
    FIELD(cframe_caller, _PyCFrame, previous);
    FIELD(cframe_frame, _PyCFrame, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_position, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    FIELD(thread_frame, PyThreadState, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_executable);
    FIELD(frame_position, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
    FIELD(frame_entry, _PyInterpreterFrame, is_entry);
    VALUE(least_entry, 1);
#elif PY_MINOR_VERSION >= 14
    FIELD(frame_entry, _PyInterpreterFrame, owner);
    VALUE(least_entry, FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
    FIELD(frame_entry, _PyInterpreterFrame, owner);
    VALUE(least_entry, FRAME_OWNED_BY_CSTACK);
#endif
#if PY_MINOR_VERSION >= 14 && defined Py_GIL_DISABLED
    FIELD(frame_copy, _PyInterpreterFrame, tlbc_index);
    FIELD(code_copies, PyCodeObject, co_tlbc);
#endif
    FIELD(code_file, PyCodeObject, co_filename);
    FIELD(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
    FIELD(code_lines, PyCodeObject, co_lnotab);
#else
    FIELD(code_lines, PyCodeObject, co_linetable);
#endif
    FIELD(bytes_data, PyBytesObject, ob_sval);
    FIELD(text_length, PyASCIIObject, length);
    FIELD(text_state, PyASCIIObject, state);
    BIT(text_kind_bit, kind);
    BIT(text_compact_bit, compact);
    BIT(text_ascii_bit, ascii);
    VALUE(ascii_data, sizeof(PyASCIIObject));
    VALUE(compact_data, sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION <= 11
    FIELD(gil, _PyRuntimeState, ceval.gil);
#else
    FIELD(gil, PyInterpreterState, ceval.gil);
#endif
    FIELD(gil_holder, struct _gil_runtime_state, last_holder);
    FIELD(gil_locked, struct _gil_runtime_state, locked);
    FIELD(gil_condition, struct _gil_runtime_state, cond);
    printf("        ..Layout::NONE\n    },\n");
}
