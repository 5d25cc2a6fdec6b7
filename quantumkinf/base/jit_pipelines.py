"""Two changes to how numba compiles, for code that is a deep tree of calls on small arrays.

Importing this module imports numba. It relies on numba's private classes, and the tests of
`jit.py` show whether a new release of numba still fits.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

#: numba's count of the references to an array, which is the array's first word, without the lock.
#: They are not inlined, since numba removes needless pairs of them by their names.
_UNLOCKED_COUNTS = """
declare void @NRT_MemInfo_call_dtor(ptr)

define void @NRT_incref(ptr %array) noinline {
  %unowned = icmp eq ptr %array, null
  br i1 %unowned, label %done, label %count
count:
  %old = load i64, ptr %array
  %new = add i64 %old, 1
  store i64 %new, ptr %array
  br label %done
done:
  ret void
}

define void @NRT_decref(ptr %array) noinline {
  %unowned = icmp eq ptr %array, null
  br i1 %unowned, label %done, label %count
count:
  %old = load i64, ptr %array
  %new = sub i64 %old, 1
  store i64 %new, ptr %array
  %unused = icmp eq i64 %new, 0
  br i1 %unused, label %free, label %done
free:
  call void @NRT_MemInfo_call_dtor(ptr %array)
  br label %done
done:
  ret void
}
"""


class _Library(JITCodeLibrary):
    """The code of one function, which is optimised in one pass where numba makes three."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimise(self, **settings: Any) -> None:
        passes, builder = self._codegen._module_pass_manager(**settings)
        passes.run(self._final_module, builder)

    def _definitions(self) -> list[Any]:
        return [each for each in self._final_module.functions if not each.is_declaration]


class _Part(_Library):
    """A function that is tidied without its callees, and gets machine code only in its caller."""

    def finalize(self) -> None:
        callees, self._linking_libraries = dict.fromkeys(self._linking_libraries), []
        super().finalize()
        for callee in callees:
            self._get_module_for_linking().link_in(callee._get_module_for_linking(), True)

    def _optimize_final_module(self) -> None:
        self._optimise(opt=1, loop_vectorize=False)

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._shared_module = self._get_module_for_linking().clone()
        for function in self._definitions():
            function.linkage = "available_externally"
        super()._finalize_final_module()

    def _verify_declare_only_symbols(self) -> None:
        """The callees are only declared here."""


class _SingleThreaded(_Library):
    """An entry point with its own copies of all its callees, which count references unlocked."""

    def finalize(self) -> None:
        self._entry_points = {function.name for function in self._definitions()}
        self._final_module.link_in(binding.parse_assembly(_UNLOCKED_COUNTS))
        self.enable_object_caching()
        super().finalize()

    def _optimize_final_module(self) -> None:
        # LLVM changes how these copies are called, so no other code may find them. An "internal"
        # function would keep its name, and code that is loaded later would be linked to it.
        for function in self._definitions():
            if function.name not in self._entry_points:
                function.linkage = "private"
        self._optimise(opt=2)


class _Pipeline(Compiler):
    library_class: ClassVar[type[_Library]]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__name__)
        return super().compile_extra(function)


class PartPipeline(_Pipeline):
    """For `jit.jitable_alone`."""

    library_class = _Part


class SingleThreadedPipeline(_Pipeline):
    """For the option `single_threaded` of `jit.compiled`."""

    library_class = _SingleThreaded
