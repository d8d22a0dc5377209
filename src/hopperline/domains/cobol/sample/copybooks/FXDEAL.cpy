      *> Foreign exchange deal, seen from the bank's side.
       01  FX-DEAL.
           05  FX-BASE-CCY         PIC X(3).
           05  FX-QUOTE-CCY        PIC X(3).
           05  FX-DIRECTION        PIC X.
               88  FX-BANK-BUYS    VALUE 'B'.
               88  FX-BANK-SELLS   VALUE 'S'.
           05  FX-BASE-AMOUNT      PIC 9(9)V99 COMP-3.
           05  FX-SPOT-RATE        PIC 9(3)V9(6) COMP-3.
           05  FX-TENOR-DAYS       PIC 9(3).
           05  FX-TRADE-DATE       PIC 9(8).
           05  FX-VALUE-DATE       PIC 9(8).
