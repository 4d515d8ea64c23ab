/* Loads, uses and unloads the library, as a program with plugins does: twice from threads that
   end, and then from the main one. */

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lookup.h"

enum { COUNT = 1 << 20 };

static void succeed(const char *error) {
    if (error) {
        fprintf(stderr, "error: %s\n", error);
        exit(2);
    }
}

static void *use_library(void *path) {
    void *library = dlopen(path, RTLD_NOW);
    succeed(library ? NULL : dlerror());
    __typeof__(lookup_count_devices) *count_devices = dlsym(library, "lookup_count_devices");
    __typeof__(lookup_interpolate) *interpolate = dlsym(library, "lookup_interpolate");

    size_t devices;
    succeed(count_devices(&devices));

    static const float table[] = {0, 10, 20, 30, 40};
    static float x[COUNT];
    for (int i = 0; i < COUNT; i++) x[i] = (i % 16) / 4.0f;
    succeed(interpolate(table, 5, x, COUNT));
    for (int i = 0; i < COUNT; i++) assert(x[i] == (i % 16) * 2.5f);

    float outside = 7;
    const char *error = interpolate(table, 5, &outside, 1);
    assert(error && strstr(error, "the len is 5 but the index is 7"));

    succeed(dlclose(library) ? dlerror() : NULL);
    printf("C, with %zu devices: PASSED\n", devices);
    return NULL;
}

int main(int count, char **arguments) {
    succeed(count == 2 ? NULL : "usage: caller LIBRARY");
    for (int round = 0; round < 2; round++) {
        pthread_t thread;
        succeed(pthread_create(&thread, NULL, use_library, arguments[1]) ? "no thread" : NULL);
        pthread_join(thread, NULL);
        /* It stays in memory, so that the next round doesn't open the device a second time. */
        void *kept = dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD);
        assert(kept);
        dlclose(kept);
    }
    use_library(arguments[1]);
}
