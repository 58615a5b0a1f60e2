/* A user's own definitions of names that the library also has inside it. */
int error_record = 1;
int file_read = 2;
int mutex_lock = 3;
int output_write = 4;
