/* Windows. Paths are in the process's code page, as getenv() and fopen() have them. */
#include "core/system.h"

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_dll(const char *name) {
    const char *extension = strrchr(name, '.');
    return extension && _stricmp(extension, ".dll") == 0;
}

/* The usual search would run whatever DLL of that name lay in the current folder. */
static HMODULE load_library(const char *name) {
    if (!strpbrk(name, "/\\")) return LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    char path[MAX_PATH];
    DWORD length = GetFullPathNameA(name, sizeof path, path, NULL);
    if (length >= sizeof path) SetLastError(ERROR_FILENAME_EXCED_RANGE);
    if (length == 0 || length >= sizeof path) return NULL;
    return LoadLibraryExA(path, NULL,
                          LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
}

static void explain_last_error(const char *name, char *reason, size_t reason_size) {
    DWORD code = GetLastError();
    char text[160];
    DWORD length = FormatMessageA(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL,
                                  code, 0, text, sizeof text, NULL);
    while (length > 0 && strchr(". \r\n", text[length - 1])) length--;
    snprintf(reason, reason_size, "%s: %.*s (error %lu)", name, (int)length, text, code);
}

void *library_open(const char *const *names, char *reason, size_t reason_size) {
    if (reason) snprintf(reason, reason_size, "%s: not the name of a DLL", names[0]);
    /* Otherwise a damaged library opens a dialogue box. */
    DWORD mode = 0;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
    HMODULE library = NULL;
    for (const char *const *name = names; *name && !library; name++) {
        if (!is_dll(*name)) continue;
        library = load_library(*name);
        if (!library && reason) explain_last_error(*name, reason, reason_size);
        reason = NULL;
    }
    SetThreadErrorMode(mode, NULL);
    return library;
}

bool library_function(void *library, const char *name, void *slot) {
    FARPROC function = GetProcAddress(library, name);
    memcpy(slot, &function, sizeof function);
    return function != NULL;
}

uint64_t system_nanoseconds(void) {
    LARGE_INTEGER now;
    LARGE_INTEGER frequency;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    uint64_t ticks = (uint64_t)now.QuadPart;
    uint64_t per_second = (uint64_t)frequency.QuadPart;
    return ticks / per_second * 1000000000 + ticks % per_second * 1000000000 / per_second;
}

uint64_t system_memory_bytes(void) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    return GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : 0;
}

void system_processor_name(char *name, size_t size) {
    DWORD length = (DWORD)size;
    if (RegGetValueA(HKEY_LOCAL_MACHINE, "HARDWARE\\DESCRIPTION\\System\\CentralProcessor\\0",
                     "ProcessorNameString", RRF_RT_REG_SZ, NULL, name, &length) != ERROR_SUCCESS) {
        snprintf(name, size, "CPU");
    }
}

/* Huge pages need a privilege that ordinary accounts lack. */
void *system_allocate(size_t bytes) {
    return _aligned_malloc(bytes, 256);
}

void system_free(void *block) {
    _aligned_free(block);
}

unsigned system_fork_count(void) {
    return 0;
}

void system_guard_fork(Mutex *mutex) {
    (void)mutex;
}

/* Fiber-local storage calls back for threads of any origin, while their variables still exist. */
static DWORD thread_exit_slot;
static void (*_Atomic thread_cleanup)(void);
static BOOLEAN(WINAPI *is_process_ending)(void);

static void WINAPI run_thread_cleanup(void *unused) {
    (void)unused;
    /* By then the other threads have been killed, perhaps while they held a lock. */
    if (!is_process_ending || !is_process_ending()) thread_cleanup();
}

__attribute__((constructor)) static void watch_process(void) {
    /* The callback points into the library, so FreeLibrary() must not unmap it. */
    HMODULE own = NULL;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       (const char *)&thread_exit_slot, &own);
    library_function(GetModuleHandleA("ntdll.dll"), "RtlDllShutdownInProgress", &is_process_ending);
    thread_exit_slot = FlsAlloc(run_thread_cleanup);
}

void system_at_thread_exit(void (*cleanup)(void)) {
    if (!thread_cleanup) thread_cleanup = cleanup;
    FlsSetValue(thread_exit_slot, &thread_exit_slot);
}

void system_before_exit_handlers(void (*stop)(void *unused)) {
    (void)stop;
}

bool system_cache_folder(Bytes *path) {
    const char *folder = getenv("LOCALAPPDATA");
    if (!folder || !*folder) return false;
    bytes_print(path, "%s", folder);
    return !path->failed;
}

/* Access lists are not examined. Those under LOCALAPPDATA admit only the user. */
void system_user_tag(Bytes *path) {
    bytes_print(path, "user");
}

bool folder_is_private(const char *path) {
    const DWORD kind = FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT;
    const DWORD attributes = GetFileAttributesA(path);
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & kind) == FILE_ATTRIBUTE_DIRECTORY;
}

/* Other processes may replace or remove it meanwhile. */
bool file_read(const char *path, size_t limit, Bytes *contents) {
    const DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    HANDLE file = CreateFileA(path, GENERIC_READ, sharing, NULL, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) return false;
    LARGE_INTEGER size = {0};
    const bool is_fit = GetFileSizeEx(file, &size) && size.HighPart == 0 && size.LowPart <= limit;
    void *room = is_fit ? bytes_extend(contents, size.LowPart) : NULL;
    DWORD count = 0;
    const bool is_read =
        room && ReadFile(file, room, size.LowPart, &count, NULL) && count == size.LowPart;
    CloseHandle(file);
    return is_read;
}

static void make_folders_above(char *path) {
    for (char *end = strpbrk(path + 1, "/\\"); end; end = strpbrk(end + 1, "/\\")) {
        char separator = *end;
        *end = '\0';
        CreateDirectoryA(path, NULL);
        *end = separator;
    }
}

void folder_make(char *path) {
    make_folders_above(path);
    CreateDirectoryA(path, NULL);
}

static bool write_and_move(const char *draft, const char *path, const void *data, DWORD size) {
    HANDLE file = CreateFileA(draft, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    if (file == INVALID_HANDLE_VALUE) return false;
    DWORD written = 0;
    bool is_written = WriteFile(file, data, size, &written, NULL) && written == size;
    if (CloseHandle(file) && is_written && MoveFileExA(draft, path, MOVEFILE_REPLACE_EXISTING)) {
        return true;
    }
    DeleteFileA(draft);
    return false;
}

/* The file takes its folder's permissions, which under LOCALAPPDATA admit only the user. */
bool file_replace(const char *path, const void *data, size_t size) {
    Bytes draft = {0};
    bytes_print(&draft, "%s.%lu.%lu", path, GetCurrentProcessId(), GetCurrentThreadId());
    if (!draft.failed) make_folders_above(draft.data);
    bool is_replaced =
        !draft.failed && size <= MAXDWORD && write_and_move(draft.data, path, data, (DWORD)size);
    bytes_free(&draft);
    return is_replaced;
}

#endif
