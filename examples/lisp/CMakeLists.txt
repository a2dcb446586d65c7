add_executable(clrlisp
    src/builtins/builtins.c src/builtins/collections.c src/builtins/control.c src/builtins/io.c
    src/builtins/numbers.c src/builtins/strings.c
    src/calls.c src/error.c src/eval.c src/heap.c src/list.c src/main.c src/port.c src/print.c src/read.c src/resolve.c
    src/stats.c src/symbol.c src/table.c src/text.c src/textfile.c src/value.c)
target_compile_definitions(clrlisp PRIVATE _POSIX_C_SOURCE=200809L)
if(WIN32)
    target_sources(clrlisp PRIVATE src/system/windows.c)
    # For wmain, and as much stack as Linux gives.
    target_link_options(clrlisp PRIVATE -municode LINKER:--stack,0x800000)
else()
    target_sources(clrlisp PRIVATE src/system/posix.c)
endif()
target_link_libraries(clrlisp PRIVATE clrheap::clrheap clrheap_warnings)
add_custom_target(lisp_tests DEPENDS clrlisp)

set(flags_exact "")
set(flags_conservative --conservative)

function(add_lisp_test name program roots)
    add_test(NAME ${name} COMMAND clrlisp ${flags_${roots}} ${program}.lisp
             WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/tests")
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${ARGN}" TIMEOUT 120)
endfunction()

foreach(roots exact conservative)
    foreach(program language collections strings errors tags lifetimes)
        add_lisp_test(lisp.${program}.${roots} ${program} ${roots})
        add_lisp_test(lisp.${program}.${roots}.stress ${program} ${roots} CLRHEAP_GCStress=1 CLRHEAP_HeapVerify=1)
    endforeach()
    # Too many allocations to collect at each one.
    add_lisp_test(lisp.large.${roots} large ${roots})
    add_lisp_test(lisp.large.${roots}.stress large ${roots} CLRHEAP_GCStress=50021 CLRHEAP_HeapVerify=1)
endforeach()

# By its path: CMake would run the target under the emulator, and Wine gives 0 for any program that is not for Windows.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(suite wordcount command_line)
    add_test(NAME lisp.${suite} COMMAND "${Python3_EXECUTABLE}" -B -m unittest test_${suite}
             WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/tests")
    set_tests_properties(lisp.${suite} PROPERTIES TIMEOUT 300
        ENVIRONMENT "CLRLISP=$<TARGET_FILE:clrlisp>;LAUNCHER=${CMAKE_CROSSCOMPILING_EMULATOR}")
endforeach()
