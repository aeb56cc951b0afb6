# Keeps device code from getting lost in a CMake build. See docs/build-systems.md.
include_guard(GLOBAL)
cmake_policy(VERSION 3.20...3.25)

find_program(FATBUNDLE_EXECUTABLE fatbundle DOC "The fatbundle program" REQUIRED)

# Appends the option to the list, once for each target or file that follows.
function(_fatbundle_add_files variable option)
  foreach(input IN LISTS ARGN)
    if(TARGET "${input}")
      set(input "$<TARGET_FILE:${input}>")
    else()
      get_filename_component(input "${input}" ABSOLUTE)
    endif()
    list(APPEND ${variable} "${option}=${input}")
  endforeach()
  set(${variable} "${${variable}}" PARENT_SCOPE)
endfunction()

# Joins the words that follow as a shell would read them.
function(_fatbundle_quote variable)
  set(command "")
  foreach(word IN LISTS ARGN)
    string(REPLACE "'" "'\"'\"'" word "${word}")
    string(APPEND command "'${word}' ")
  endforeach()
  set(${variable} "${command}" PARENT_SCOPE)
endfunction()

# Ninja ignores LINK_DEPENDS for a static library, so the file's digest becomes a part of the target's commands.
function(_fatbundle_relink_on_change target file)
  if(EXISTS "${file}")
    file(SHA256 "${file}" digest)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
    add_custom_command(TARGET ${target} POST_BUILD COMMAND "${CMAKE_COMMAND}" -E true ${digest}
                       COMMENT "Noting the baseline of ${target}" VERBATIM)
  endif()
endfunction()

# fatbundle_verify(<target> [STRICT] [FINISHED] [AGAINST <target or file>...] [WITH <target or file>...]
#                  [REQUIRE_TARGETS <pattern>...] [RUNS_ON <gpu>...] [CUDA_DRIVER <version>]
#                  [IGNORE_KERNELS <pattern>...] [BASELINE <file>])
#
# Checks the target after each link, and fails the build when kernels were lost or a GPU gets none.
function(fatbundle_verify target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STRICT;FINISHED" "CUDA_DRIVER;BASELINE"
                        "AGAINST;WITH;REQUIRE_TARGETS;RUNS_ON;IGNORE_KERNELS")
  # An empty variable must not turn a check off.
  if(arg_UNPARSED_ARGUMENTS OR "RUNS_ON" IN_LIST arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "fatbundle_verify: unknown or empty arguments "
                        "${arg_UNPARSED_ARGUMENTS} ${arg_KEYWORDS_MISSING_VALUES}")
  endif()
  set(options "")
  if(arg_STRICT)
    list(APPEND options --strict)
  endif()
  if(arg_FINISHED)
    list(APPEND options --finished)
  endif()
  if(arg_BASELINE)
    get_filename_component(baseline "${arg_BASELINE}" ABSOLUTE)
    list(APPEND options "--baseline=${baseline}")
    _fatbundle_relink_on_change(${target} "${baseline}")
  endif()
  _fatbundle_add_files(options --against ${arg_AGAINST})
  _fatbundle_add_files(options --with ${arg_WITH})
  list(TRANSFORM arg_REQUIRE_TARGETS PREPEND --require-target=)
  list(TRANSFORM arg_RUNS_ON PREPEND --runs-on=)
  list(TRANSFORM arg_CUDA_DRIVER PREPEND --cuda-driver=)
  list(TRANSFORM arg_IGNORE_KERNELS PREPEND --ignore-kernel=)
  list(APPEND options ${arg_REQUIRE_TARGETS} ${arg_RUNS_ON} ${arg_CUDA_DRIVER} ${arg_IGNORE_KERNELS})
  set(command "${FATBUNDLE_EXECUTABLE}" verify "$<TARGET_FILE:${target}>" ${options})
  set_property(TARGET ${target} APPEND PROPERTY FATBUNDLE_CHECKS COMMAND ${command})
  _fatbundle_after_build(${target} "Verifying the device code of ${target}" ${command})
endfunction()

# fatbundle_finish_library(<target> [ALONE] [COMPILER <program>] [OPTIONS <flag>...] [WITH <target or file>...])
#
# Makes a static library fit for any linker. Each device link uses the build's compiler for that language, unless
# another is named. Libraries that link each other, or that one target links, are finished together if they have the
# same COMPILER and OPTIONS. ALONE keeps a library out of that. WITH names libraries whose device functions it calls,
# where target_link_libraries does not, or where they are imported.
function(fatbundle_finish_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "ALONE" "COMPILER" "OPTIONS;WITH")
  get_target_property(type ${target} TYPE)
  if(arg_UNPARSED_ARGUMENTS OR NOT type STREQUAL "STATIC_LIBRARY")
    message(FATAL_ERROR "fatbundle_finish_library takes a static library, ALONE, COMPILER, OPTIONS and WITH")
  endif()

  _fatbundle_compiler_variables(compilers ${arg_OPTIONS})
  set(command "${FATBUNDLE_EXECUTABLE}" repair --in-place)
  if(arg_COMPILER)
    _fatbundle_quote(compiler "${arg_COMPILER}" ${arg_OPTIONS})
    list(APPEND command "--compiler=${compiler}")
  endif()
  _fatbundle_after_build(${target} "Linking the device code of ${target}" ${compilers} ${command}
                         "$<TARGET_FILE:${target}>")

  set(settings "${arg_COMPILER} with ${arg_OPTIONS}")
  if(arg_ALONE)
    set(settings "only ${target}")
  endif()
  set_property(TARGET ${target} PROPERTY FATBUNDLE_SETTINGS "${settings}")
  set_property(TARGET ${target} PROPERTY FATBUNDLE_COMPILERS ${compilers})
  set_property(TARGET ${target} PROPERTY FATBUNDLE_COMMAND ${command})
  _fatbundle_note_with(${target} ${arg_WITH})

  # Only at the end of the top folder is it known what links what.
  get_property(earlier GLOBAL PROPERTY FATBUNDLE_LIBRARIES)
  if(NOT earlier)
    cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _fatbundle_add_steps)
  endif()
  set_property(GLOBAL APPEND PROPERTY FATBUNDLE_LIBRARIES ${target})
endfunction()

# Lists the settings of the variables by which fatbundle finds the build's compilers. They get the flags that follow.
function(_fatbundle_compiler_variables result)
  set(compilers "")
  foreach(pair FATBUNDLE_CXX=C FATBUNDLE_CXX=CXX HIPCXX=CXX HIPCXX=HIP CUDACXX=CUDA)
    string(REGEX MATCH "^[^=]*" variable "${pair}")
    string(REGEX MATCH "[^=]*$" language "${pair}")
    set(words "${CMAKE_${language}_COMPILER}")
    if(language STREQUAL "CUDA" AND CMAKE_CUDA_HOST_COMPILER AND CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA")
      list(APPEND words "-ccbin=${CMAKE_CUDA_HOST_COMPILER}")
    endif()
    # Of two settings of one variable, the later counts.
    if(CMAKE_${language}_COMPILER)
      _fatbundle_quote(command ${words} ${ARGN})
      list(APPEND compilers "${variable}=${command}")
    endif()
  endforeach()
  set(${result} "${compilers}" PARENT_SCOPE)
endfunction()

# Runs the command that follows after each build of the target, unless a step of its own finishes that.
function(_fatbundle_after_build target comment)
  set(has_step "$<BOOL:$<TARGET_PROPERTY:${target},FATBUNDLE_STEP>>")
  add_custom_command(
    TARGET ${target} POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E "$<IF:${has_step},true,env>" ${ARGN}
    COMMENT "${comment}"
    VERBATIM)
endfunction()

# Notes the targets and files that follow as what the library calls into.
function(_fatbundle_note_with library)
  foreach(input IN LISTS ARGN)
    if(NOT TARGET "${input}")
      get_filename_component(file "${input}" ABSOLUTE)
      set_property(TARGET ${library} APPEND PROPERTY FATBUNDLE_WITH_FILES "${file}")
      continue()
    endif()
    get_target_property(is_imported "${input}" IMPORTED)
    if(is_imported)
      # The top folder may not see such a target.
      get_target_property(file "${input}" LOCATION)
      set_property(TARGET ${library} APPEND PROPERTY FATBUNDLE_WITH_FILES "${file}")
    else()
      set_property(TARGET ${library} APPEND PROPERTY FATBUNDLE_WITH_TARGETS "${input}")
    endif()
  endforeach()
endfunction()

# Lists the targets of these types that the target links, however indirectly, and that this project builds.
function(_fatbundle_linked_targets result target types)
  get_property(links TARGET ${target} PROPERTY LINK_LIBRARIES)
  get_property(with TARGET ${target} PROPERTY FATBUNDLE_WITH_TARGETS)
  set(pending ${links} ${with})
  set(seen ${target})
  set(found "")
  while(NOT "${pending}" STREQUAL "")
    # A name may stand inside a generator expression, such as $<LINK_ONLY:core>.
    list(FILTER pending EXCLUDE REGEX "/")
    string(REGEX MATCHALL "[A-Za-z0-9_.+-]+(::[A-Za-z0-9_.+-]+)*" names "${pending}")
    set(pending "")
    foreach(name IN LISTS names)
      if(NOT TARGET ${name})
        continue()
      endif()
      get_target_property(name ${name} NAME)
      if(name IN_LIST seen)
        continue()
      endif()
      list(APPEND seen ${name})
      get_target_property(type ${name} TYPE)
      get_target_property(is_imported ${name} IMPORTED)
      if(type IN_LIST types AND NOT is_imported)
        list(APPEND found ${name})
      endif()
      get_property(links TARGET ${name} PROPERTY INTERFACE_LINK_LIBRARIES)
      get_property(with TARGET ${name} PROPERTY FATBUNDLE_WITH_TARGETS)
      list(APPEND pending ${links} ${with})
    endforeach()
  endwhile()
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

# Lists the programs and shared libraries of the folder and of those below it.
function(_fatbundle_linking_targets result folder)
  set(found "")
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type MATCHES "^(EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY)$")
      list(APPEND found ${target})
    endif()
  endforeach()
  get_property(children DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    _fatbundle_linking_targets(below "${child}")
    list(APPEND found ${below})
  endforeach()
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

# Makes one group of those groups of the targets that follow which have the same settings.
function(_fatbundle_join_groups)
  foreach(library IN LISTS ARGN)
    get_property(settings TARGET ${library} PROPERTY FATBUNDLE_SETTINGS)
    if("${settings}" STREQUAL "")
      continue()
    endif()
    string(MD5 key "${settings}")
    get_property(group TARGET ${library} PROPERTY FATBUNDLE_GROUP)
    list(APPEND joined_${key} ${group})
    list(REMOVE_DUPLICATES joined_${key})
    set_property(TARGET ${joined_${key}} PROPERTY FATBUNDLE_GROUP ${joined_${key}})
  endforeach()
endfunction()

# A library that links a shared library cannot be finished before that is linked. So it joins none that this needs.
function(_fatbundle_part_by_shared_libraries library)
  _fatbundle_linked_targets(shared_libraries ${library} SHARED_LIBRARY)
  list(SORT shared_libraries)
  foreach(shared IN LISTS shared_libraries)
    _fatbundle_linked_targets(needed ${shared} "STATIC_LIBRARY;SHARED_LIBRARY")
    if(NOT "${needed}" STREQUAL "")
      set_property(TARGET ${library} APPEND PROPERTY FATBUNDLE_SETTINGS "after ${shared}")
    endif()
  endforeach()
endfunction()

# Finds the groups of libraries, adds the step that finishes each, and makes all that links them wait for it.
function(_fatbundle_add_steps)
  get_property(libraries GLOBAL PROPERTY FATBUNDLE_LIBRARIES)
  _fatbundle_linking_targets(users "${CMAKE_SOURCE_DIR}")
  foreach(library IN LISTS libraries)
    set_property(TARGET ${library} PROPERTY FATBUNDLE_GROUP ${library})
    _fatbundle_part_by_shared_libraries(${library})
  endforeach()
  foreach(target IN LISTS libraries users)
    _fatbundle_linked_targets(linked_by_${target} ${target} STATIC_LIBRARY)
    _fatbundle_join_groups(${target} ${linked_by_${target}})
  endforeach()

  foreach(library IN LISTS libraries)
    get_property(step TARGET ${library} PROPERTY FATBUNDLE_STEP)
    if(NOT step)
      _fatbundle_add_step(${library})
    endif()
  endforeach()

  foreach(user IN LISTS users)
    foreach(library IN LISTS linked_by_${user})
      get_property(step TARGET ${library} PROPERTY FATBUNDLE_STEP)
      if(step)
        add_dependencies(${user} ${step})
        _fatbundle_stamp(stamp ${step})
        set_property(TARGET ${user} APPEND PROPERTY LINK_DEPENDS "${stamp}")
      endif()
    endforeach()
  endforeach()
endfunction()

# Names the file whose time says when the step last ran.
function(_fatbundle_stamp result step)
  set(${result} "${CMAKE_BINARY_DIR}/CMakeFiles/${step}-$<CONFIG>.stamp" PARENT_SCOPE)
endfunction()

# Adds the target that finishes the group of the library. A library that needs no other is finished as it is built.
function(_fatbundle_add_step library)
  get_property(group TARGET ${library} PROPERTY FATBUNDLE_GROUP)
  set(others "")
  set(compilers "")
  set(checks "")
  foreach(member IN LISTS group)
    _fatbundle_linked_targets(linked ${member} STATIC_LIBRARY)
    get_property(with_files TARGET ${member} PROPERTY FATBUNDLE_WITH_FILES)
    list(APPEND others ${linked} ${with_files})
    get_property(own_compilers TARGET ${member} PROPERTY FATBUNDLE_COMPILERS)
    list(APPEND compilers ${own_compilers})
    get_property(own_checks TARGET ${member} PROPERTY FATBUNDLE_CHECKS)
    list(APPEND checks ${own_checks})
  endforeach()
  list(REMOVE_DUPLICATES compilers)
  list(REMOVE_DUPLICATES others)
  list(REMOVE_ITEM others ${group})
  if("${group}" STREQUAL "${library}" AND "${others}" STREQUAL "")
    return()
  endif()

  get_property(command TARGET ${library} PROPERTY FATBUNDLE_COMMAND)
  foreach(member IN LISTS group)
    list(APPEND command "$<TARGET_FILE:${member}>")
  endforeach()
  _fatbundle_add_files(command --with ${others})
  set(step ${library}_finished)
  _fatbundle_stamp(stamp ${step})
  list(JOIN group ", " names)
  add_custom_command(
    OUTPUT "${stamp}"
    COMMAND "${CMAKE_COMMAND}" -E env ${compilers} ${command} ${checks}
    COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}"
    DEPENDS ${group} ${others}
    COMMENT "Finishing ${names}"
    VERBATIM)
  _fatbundle_all_keyword(all ${group})
  add_custom_target(${step} ${all} DEPENDS "${stamp}" COMMENT "The device code of ${names} is finished")
  set_property(TARGET ${group} PROPERTY FATBUNDLE_STEP ${step})
endfunction()

# Gives ALL if the default build makes one of the targets that follow, and else nothing.
function(_fatbundle_all_keyword result)
  set(${result} "" PARENT_SCOPE)
  foreach(target IN LISTS ARGN)
    get_property(is_excluded TARGET ${target} PROPERTY EXCLUDE_FROM_ALL)
    if(NOT is_excluded)
      set(${result} ALL PARENT_SCOPE)
    endif()
  endforeach()
endfunction()
