      * MONTHLY PAY RECORD.  EACH STEP OF DYMONTH TAKES ITS
      * DEDUCTION FROM PAY-NET AND PASSES THE RECORD ON.
       01  PAY-REC.
           05  PAY-MEMBER          PIC 9(6).
           05  PAY-PERIOD          PIC 9(6).
           05  PAY-CONTRACT        PIC X.
           05  PAY-STOPS           PIC S9(3) COMP-3.
           05  PAY-LITRES          PIC S9(7) COMP-3.
           05  PAY-PPL             PIC S99V999 COMP-3.
           05  PAY-GROSS           PIC S9(7)V99 COMP-3.
           05  PAY-LEVY            PIC S9(5)V99 COMP-3.
           05  PAY-HAULAGE         PIC S9(5)V99 COMP-3.
           05  PAY-CAPITAL         PIC S9(5)V99 COMP-3.
           05  PAY-LOAN            PIC S9(7)V99 COMP-3.
           05  PAY-SHOP            PIC S9(7)V99 COMP-3.
           05  PAY-NET             PIC S9(7)V99 COMP-3.
           05  PAY-HOLD            PIC X.
               88  PAY-HELD        VALUE 'H'.
               88  PAY-FREE        VALUE ' '.
           05  FILLER              PIC X(25).
