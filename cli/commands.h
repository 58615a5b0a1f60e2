/* The commands of `plait`. Each takes the arguments after its name and gives the exit status. */
#ifndef PLAIT_CLI_COMMANDS_H
#define PLAIT_CLI_COMMANDS_H

enum { EXIT_USAGE = 2 };

/* Complains about `argument` on standard error, and gives EXIT_USAGE. */
int command_refuse(const char *problem, const char *argument);

int command_check(int count, char **arguments);
int command_devices(int count, char **arguments);

#endif
