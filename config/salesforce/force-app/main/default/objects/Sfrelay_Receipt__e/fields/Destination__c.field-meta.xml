<?xml version="1.0" encoding="UTF-8"?>
<CustomField xmlns="http://soap.sforce.com/2006/04/metadata">
    <fullName>Destination__c</fullName>
    <description>The destination&apos;s name.</description>
    <label>Destination</label>
    <length>255</length>
    <type>Text</type>
</CustomField>
