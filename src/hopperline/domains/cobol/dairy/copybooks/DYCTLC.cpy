      * RUN CONTROL CARD, READ FROM SYSIN.
       01  CTL-CARD.
           05  CTL-RUN-DATE        PIC 9(8).
           05  CTL-PERIOD.
               10  CTL-YEAR        PIC 9(4).
               10  CTL-MONTH       PIC 99.
           05  CTL-MODE            PIC X.
               88  CTL-LIVE        VALUE 'L'.
               88  CTL-TRIAL       VALUE 'T'.
           05  CTL-RATE            PIC 99V999.
           05  CTL-AMOUNT          PIC 9(9).
           05  FILLER              PIC X(51).
