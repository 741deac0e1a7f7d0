from ketch.frontends.cli.main import main

raise SystemExit(main())
