function __ketch_offers
    switch $argv[1]
#TABLE
        case '*'; return 1
    end
    return 0
end

function __ketch
    set -l command ketch
    set -l words (commandline -opc)
    for word in $words[2..]
        __ketch_offers "$command $word" >/dev/null; and set command "$command $word"
    end
    __ketch_offers "$command:$words[-1]"; or __ketch_offers $command
end

complete -c ketch -a '(__ketch)'
