# The real runtime on this collector. Without `dotnet` on PATH these are skipped, or fail if REQUIRE_DOTNET is set.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

function(add_dotnet_test name)
    add_test(NAME dotnet.${name} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/harness.py" ${name})
    set_tests_properties(dotnet.${name} PROPERTIES ${ARGN} SKIP_RETURN_CODE 77 TIMEOUT 900
        ENVIRONMENT "LIBCLRHEAP=${clrheap_output}/libclrheap.so;PROGRAMS_BUILD=${CMAKE_CURRENT_BINARY_DIR}")
endfunction()

add_dotnet_test(programs FIXTURES_SETUP dotnet_programs)
foreach(name tables semantics settings compiler web_server stress pauses diagnostics workloads)
    add_dotnet_test(${name} FIXTURES_REQUIRED dotnet_programs)
endforeach()
