# Every command and stand-in has help with an example, and every command a man page and completions.
fatbundle man pages
fatbundle completions bash > completions.bash
bash -n completions.bash
for command in list extract pack ar lib verify doctor wrap repair size diff thin replace links completions man; do
    prints Example fatbundle $command --help
    says "fatbundle $command"
    prints "fatbundle $command" cat pages/fatbundle-$command.1
    prints $command cat completions.bash
done
fatbundle links tools
fatbundle links tools
for tool in tools/*; do
    prints Example $tool --help
    prints fatbundle $tool --version
done
mkdir taken
touch taken/ranlib
status 2 fatbundle links taken
absent taken/xiar
status 2 fatbundle
status 2 fatbundle pack -o out
