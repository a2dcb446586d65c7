# A script that writes the licence files of the linked crates into OUTPUT. BUILD is the command that has just built
# them, and RUST_TARGET is empty unless that names one.
cmake_minimum_required(VERSION 3.21)

function(output_of variable)
    execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    set(${variable} "${output}" PARENT_SCOPE)
endfunction()

if(RUST_TARGET)
    set(target --target ${RUST_TARGET})
endif()
output_of(tree "${CARGO}" tree --quiet --locked ${target} --edges normal,no-proc-macro --no-dedupe --prefix none
    --color never --format "{p}|{l}")
string(REPLACE "\n" ";" crates "${tree}")
list(POP_FRONT crates)
list(REMOVE_DUPLICATES crates)
list(SORT crates)

# The finished build says where each crate is. `cargo metadata` would also want the crates of the tests, which a
# machine that is offline may lack.
output_of(messages ${BUILD} --quiet --message-format=json)
output_of(compiler "${RUSTC}" --version)

string(CONCAT notices
    "clrheap's libraries contain the crates below, and the standard library of ${compiler}.\n"
    "That is under MIT OR Apache-2.0, copyright The Rust Project Developers, and has a file of notices of its own.\n")
string(REPEAT "=" 80 rule)
foreach(crate IN LISTS crates)
    string(REGEX MATCH "^([^ ]+) v([^ |]+).*\\|(.*)$" _ "${crate}")
    set(name "${CMAKE_MATCH_1}")
    set(version "${CMAKE_MATCH_2}")
    string(APPEND notices "\n${rule}\n${name} ${version}: ${CMAKE_MATCH_3}\n${rule}\n")

    string(REGEX REPLACE "[.+]" "\\\\\\0" version_pattern "${version}")
    string(REGEX MATCH "[#/]${name}[@#]${version_pattern}\",\"manifest_path\":\"([^\"]*)Cargo.toml\"" _ "${messages}")
    string(REPLACE "\\\\" / folder "${CMAKE_MATCH_1}")
    if(NOT folder)
        message(FATAL_ERROR "cargo's build does not say where the crate ${name} ${version} is.")
    endif()
    file(GLOB files LIST_DIRECTORIES false RELATIVE "${folder}" "${folder}*")
    list(FILTER files INCLUDE REGEX "^((UN)?LICEN[CS]E|[Ll]icen[cs]e|COPYING|COPYRIGHT|NOTICE)")
    if(NOT files)
        message(FATAL_ERROR "The crate ${name} ${version} has no licence file in ${folder}.")
    endif()
    foreach(file IN LISTS files)
        file(READ "${folder}${file}" text)
        string(APPEND notices "\n---- ${file} ----\n\n${text}\n")
    endforeach()
endforeach()
file(WRITE "${OUTPUT}" "${notices}")
